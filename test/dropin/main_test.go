// Package dropin tests the flags by which distributions fit kube-apiserver to their clusters.
// With -reference, the same tests run on kube-apiserver.
package dropin

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/test/harness"
)

var onReference = flag.Bool("reference", false, "test kube-apiserver, from $"+harness.ReferenceVariable+", in place of keelson")

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard()) // the proxy's server and agent report every connection
	os.Exit(m.Run())
}

func start(t *testing.T, flags ...string) *harness.Server {
	t.Helper()
	if *onReference {
		return harness.StartReference(t, flags...)
	}
	return harness.Start(t, flags...)
}

// An authority is a CA with a certificate for servers and one for clients, which are also in files.
type authority struct {
	ca, server, client *pki.Pair
	dir                string
}

func newAuthority(t *testing.T) *authority {
	t.Helper()
	// The directory's name is short, since sockets go there too.
	dir, err := os.MkdirTemp("", "dropin")
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, os.RemoveAll(dir)) })
	a := &authority{dir: dir}
	a.ca, err = pki.NewCA("test-ca")
	harness.Must(t, err)
	a.server, err = a.ca.IssueServer("127.0.0.1", "localhost", "hook.default.svc", "extension.default.svc")
	harness.Must(t, err)
	a.client, err = a.ca.IssueClient("apiserver", "system:masters")
	harness.Must(t, err)
	for name, pair := range map[string]*pki.Pair{"ca": a.ca, "server": a.server, "client": a.client} {
		a.write(t, name+".crt", "%s", pair.CertPEM)
		a.write(t, name+".key", "%s", pair.KeyPEM)
	}
	return a
}

func (a *authority) path(name string) string { return filepath.Join(a.dir, name) }

// write writes a file in the directory, for which $DIR stands, and returns its path.
func (a *authority) write(t *testing.T, name, format string, args ...any) string {
	t.Helper()
	content := strings.ReplaceAll(fmt.Sprintf(format, args...), "$DIR", a.dir)
	harness.Must(t, os.WriteFile(a.path(name), []byte(content), 0o600))
	return a.path(name)
}

// serve serves HTTPS on loopback until the test ends.
func (a *authority) serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{a.server.TLS},
		ClientAuth:   tls.VerifyClientCertIfGiven, ClientCAs: pki.Pool([]*x509.Certificate{a.ca.TLS.Leaf}),
	}
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

// kubeconfig returns the path of a kubeconfig for a server of the authority's.
func (a *authority) kubeconfig(t *testing.T, server *httptest.Server) string {
	return (&harness.Server{URL: server.URL, CA: a.ca.CertPEM}).Kubeconfig(t, "hook")
}

// A caller sends requests to an API server as one user.
type caller struct {
	t      *testing.T
	client *http.Client
	url    string
	header http.Header
}

func as(t *testing.T, s *harness.Server, token string) caller {
	return caller{t: t, client: s.Client(t, token), url: s.URL}
}

// try returns an error unless the response has the code and the text. It returns the response's body.
func (c caller) try(method, path, body string, code int, text string) (string, error) {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if c.header != nil {
		request.Header = c.header.Clone()
	}
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != code || !bytes.Contains(reply, []byte(text))) {
		err = fmt.Errorf("%s %s gave %d %.1000s, want %d with %s", method, path, response.StatusCode, reply, code, text)
	}
	return string(reply), err
}

func (c caller) expect(method, path, body string, code int, text string) string {
	c.t.Helper()
	reply, err := c.try(method, path, body, code, text)
	harness.Must(c.t, err)
	return reply
}

func (c caller) await(method, path, body string, code int, text string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		_, err := c.try(method, path, body, code, text)
		return err
	})
}

func (c caller) create(path, format string, args ...any) string {
	c.t.Helper()
	return c.expect(http.MethodPost, path, fmt.Sprintf(format, args...), http.StatusCreated, "")
}

// A record is what a test's servers have seen, by a key.
type record struct {
	mu   sync.Mutex
	seen map[string]string
}

func (r *record) set(key, value string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen = map[string]string{}
	}
	r.seen[key] = value
}

func (r *record) get(key string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.seen[key]
}

// await ends the test unless the key's value soon has the text.
func (r *record) await(t *testing.T, key, text string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := r.get(key); !strings.Contains(got, text) {
			return fmt.Errorf("%s: got %q, want %q", key, got, text)
		}
		return nil
	})
}
