package e2e

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

// gate: UnauthenticatedHTTP2DOSMitigation
func TestStrangersLoseTheirHTTP2Connection(t *testing.T) {
	t.Parallel()
	countConnections(t, harness.Start(t), 3)
}

// switched: UnauthenticatedHTTP2DOSMitigation
func TestStrangersKeepTheirHTTP2ConnectionWithoutTheGate(t *testing.T) {
	t.Parallel()
	countConnections(t, harness.Start(t, "--feature-gates=UnauthenticatedHTTP2DOSMitigation=false"), 1)
}

func TestStrangersLoseTheirHTTP2ConnectionOnTheReference(t *testing.T) {
	if os.Getenv(harness.ReferenceVariable) == "" {
		t.Skipf("set %s to run this", harness.ReferenceVariable)
	}
	t.Parallel()
	countConnections(t, harness.StartReference(t), 3)
}

// countConnections sends three requests as each of some users and strangers.
func countConnections(t *testing.T, s *harness.Server, forStrangers int) {
	const requests = 3
	for token, want := range map[string]int{"admin": 1, "alice": 1, "": forStrangers, "wrong": forStrangers} {
		transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}
		defer transport.CloseIdleConnections()
		connections := map[net.Conn]bool{}
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			GotConn: func(info httptrace.GotConnInfo) { connections[info.Conn] = true },
		})
		for range requests {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+"/version", nil)
			harness.Must(t, err)
			if token != "" {
				request.Header.Set("Authorization", "Bearer "+token)
			}
			response, err := transport.RoundTrip(request)
			harness.Must(t, err)
			_, err = io.Copy(io.Discard, response.Body)
			harness.Must(t, errors.Join(err, response.Body.Close()))
			if response.ProtoMajor != 2 {
				t.Fatalf("the protocol is %s", response.Proto)
			}
		}
		if len(connections) != want {
			t.Errorf("the token %q took %d connections, want %d", token, len(connections), want)
		}
	}
}
