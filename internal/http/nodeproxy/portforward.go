package nodeproxy

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"golang.org/x/net/websocket"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"github.com/keelson/keelson/internal/resource"
)

func (g *Gateway) portForward(req *resource.Request, w http.ResponseWriter, r *http.Request) error {
	options, asked := &corev1.PodPortForwardOptions{}, r.URL.Query()["ports"]
	if err := metav1.Convert_Slice_string_To_Slice_int32(&asked, &options.Ports, nil); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if err := runAdmission(req, r, options); err != nil {
		return err
	}
	pod, err := fetch[*corev1.Pod](req, req.Namespace, req.Name)
	if err != nil {
		return err
	}
	location, err := g.kubeletRunning(req, pod)
	if err != nil {
		return err
	}
	location.Path = path.Join("/portForward", pod.Namespace, pod.Name)
	if len(options.Ports) > 0 {
		ports := make([]string, len(options.Ports))
		for i, port := range options.Ports {
			ports[i] = strconv.Itoa(int(port))
		}
		location.RawQuery = url.Values{corev1.PortHeader: {strings.Join(ports, ",")}}.Encode()
	}
	if wsstream.IsWebSocketRequestWithTunnelingProtocol(r) && req.Level().Enabled("PortForwardWebsockets") {
		return g.tunnel(w, r, location)
	}
	return g.upgrade(w, r, location)
}

// tunnel carries a kubelet's SPDY inside a client's WebSocket.
func (g *Gateway) tunnel(w http.ResponseWriter, r *http.Request, location *url.URL) error {
	taken, ctx := takeOver(w, r)
	defer taken.end()
	response, err := g.kubelet.upgrading(ctx).RoundTrip(spdyRequest(r, location).WithContext(ctx))
	if err != nil {
		return fmt.Errorf("error dialing backend: %s", err.Error())
	}
	defer response.Body.Close()
	kubelet, upgraded := response.Body.(io.ReadWriter)
	switch {
	case response.StatusCode >= http.StatusBadRequest:
		w.Header()["Content-Type"] = response.Header["Content-Type"]
		w.WriteHeader(response.StatusCode)
		_, _ = io.Copy(w, response.Body) // the code says the most
		return nil
	case !upgraded:
		return fmt.Errorf("invalid upgrade response: status code %d", response.StatusCode)
	}
	websocket.Server{
		Handshake: func(config *websocket.Config, _ *http.Request) error {
			config.Protocol = []string{portforward.WebsocketsSPDYTunnelingPrefix + response.Header.Get(httpstream.HeaderProtocolVersion)}
			return nil
		},
		Handler: func(client *websocket.Conn) {
			client.PayloadType = websocket.BinaryFrame
			// Whichever side stops first ends the other, and there is nobody left to tell why.
			go func() {
				defer taken.end()
				_, _ = io.Copy(kubelet, client)
			}()
			_, _ = io.Copy(client, kubelet)
			_ = client.Close()
		},
	}.ServeHTTP(taken, r)
	return nil
}

// spdyRequest returns the upgrade that a tunnelling client would have sent without the tunnel.
func spdyRequest(r *http.Request, location *url.URL) *http.Request {
	ask := &http.Request{Method: http.MethodPost, URL: location, RemoteAddr: r.RemoteAddr, Header: http.Header{
		httpstream.HeaderConnection: {httpstream.HeaderUpgrade},
		httpstream.HeaderUpgrade:    {spdy.HeaderSpdy31},
		"User-Agent":                {r.UserAgent()},
	}}
	utilnet.AppendForwardedForHeader(ask)
	for offered := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-Websocket-Protocol"), ","), ",") {
		if inner, tunnelled := strings.CutPrefix(strings.TrimSpace(offered), portforward.WebsocketsSPDYTunnelingPrefix); tunnelled {
			ask.Header.Add(httpstream.HeaderProtocolVersion, inner)
		}
	}
	return ask
}
