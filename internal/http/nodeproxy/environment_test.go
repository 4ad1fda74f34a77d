package nodeproxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"testing"
)

func TestRoutesIgnoreTheEnvironmentsProxy(t *testing.T) {
	t.Setenv("HTTPS_PROXY", "http://proxy.test:3128")
	var dialled string
	route := NewRoute(func(_ context.Context, _, address string) (net.Conn, error) {
		dialled = address
		return nil, errors.New("this test has no network")
	}, &tls.Config{})
	r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://kubelet.test:10250/pods", nil)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := route.RoundTrip(r); err == nil || dialled != "kubelet.test:10250" {
		t.Errorf("dialled %q, with the error %v", dialled, err)
	}
}
