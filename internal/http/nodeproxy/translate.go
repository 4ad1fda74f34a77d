package nodeproxy

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	protocol "k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/tools/remotecommand"
	clientspdy "k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"k8s.io/streaming/pkg/httpstream/wsstream"
)

const (
	idleSession = 4 * time.Hour
	kubeletPing = 5 * time.Second
)

// translate serves version 5 of the WebSocket protocol, which a kubelet does not speak, from its SPDY.
func (g *Gateway) translate(w http.ResponseWriter, r *http.Request, location *url.URL, s *session) {
	taken, ctx := takeOver(w, r)
	defer taken.end()
	kinds := make([]wsstream.ChannelType, protocol.StreamResize+1)
	want := func(channel int, wanted bool, kind wsstream.ChannelType) {
		if wanted {
			kinds[channel] = kind
		}
	}
	want(protocol.StreamStdIn, s.Stdin, wsstream.ReadChannel)
	want(protocol.StreamStdOut, s.Stdout, wsstream.WriteChannel)
	want(protocol.StreamStdErr, s.Stderr, wsstream.WriteChannel)
	want(protocol.StreamErr, true, wsstream.WriteChannel)
	want(protocol.StreamResize, s.TTY, wsstream.ReadChannel)
	client := wsstream.NewConn(map[string]wsstream.ChannelProtocolConfig{protocol.StreamProtocolV5Name: {Binary: true, Channels: kinds}})
	client.SetIdleTimeout(idleSession)
	_, channels, err := client.Open(taken, r.WithContext(ctx))
	if err != nil {
		return // the handshake has answered
	}
	defer client.Close()
	// An empty message on the first channel that it reads tells the client that all is set up.
	if _, err := channels[slices.Index(kinds, wsstream.WriteChannel)].Write(nil); err != nil {
		return
	}

	options := remotecommand.StreamOptions{Tty: s.TTY}
	if s.Stdin {
		options.Stdin = channels[protocol.StreamStdIn]
	}
	if s.Stdout {
		options.Stdout = channels[protocol.StreamStdOut]
	}
	if s.Stderr {
		options.Stderr = channels[protocol.StreamStdErr]
	}
	if s.TTY {
		options.TerminalSizeQueue = terminalSizes{channels[protocol.StreamResize], json.NewDecoder(channels[protocol.StreamResize])}
	}
	outcome, _ := json.Marshal(outcomeOf(g.stream(ctx, location, options))) // a Status always encodes
	_, _ = channels[protocol.StreamErr].Write(outcome)                      // fails only if the client is gone
}

// stream runs a session with a kubelet to its end.
func (g *Gateway) stream(ctx context.Context, location *url.URL, options remotecommand.StreamOptions) error {
	upgrader, err := spdy.NewRoundTripperWithConfig(spdy.RoundTripperConfig{
		UpgradeTransport: g.kubelet.upgrading(ctx), PingPeriod: kubeletPing,
	})
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewSPDYExecutorRejectRedirects(upgrader, clientspdy.NewUpgraderForStreaming(upgrader), http.MethodPost, location)
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, options)
}

// outcomeOf returns the last message of a session that ended with err.
func outcomeOf(err error) metav1.Status {
	var exit exec.CodeExitError
	switch {
	case err == nil:
		return metav1.Status{Status: metav1.StatusSuccess}
	case errors.As(err, &exit):
		return metav1.Status{
			Status: metav1.StatusFailure, Reason: protocol.NonZeroExitCodeReason,
			Message: "command terminated with non-zero exit code: " + exit.Error(),
			Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Type: protocol.ExitCodeCauseType, Message: strconv.Itoa(exit.Code)}}},
		}
	}
	return apierrors.NewInternalError(err).Status()
}

// terminalSizes is a remotecommand.TerminalSizeQueue that reads a client's resize channel.
type terminalSizes struct {
	channel io.Closer
	decoder *json.Decoder
}

func (t terminalSizes) Next() *remotecommand.TerminalSize {
	size := &remotecommand.TerminalSize{}
	if t.decoder.Decode(size) != nil {
		_ = t.channel.Close() // or the next size, which nobody reads, would hold up the other channels
		return nil
	}
	return size
}
