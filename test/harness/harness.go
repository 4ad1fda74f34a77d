// Package harness starts an API server for a test: keelson in the test's
// process, or kube-apiserver with the same flags and users.
package harness

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/controlplane"
)

// users is the token file. Each user's token is their short name.
const users = `admin,admin,admin,system:masters
alice,alice,alice,developers
bob,bob,bob,auditors
node,system:node:node-1,node-1,system:nodes
`

// A Server is an API server that lasts as long as its test.
type Server struct {
	URL string
	// CA is the PEM of the authority behind the serving certificate.
	CA []byte
	// Stop ends a keelson before its test does.
	Stop func() error
}

// Start starts keelson as a drop-in, on the memory store unless the flags say otherwise.
func Start(t testing.TB, flags ...string) *Server {
	t.Helper()
	s, err := TryStart(context.Background(), t, flags...)
	Must(t, err)
	return s
}

// TryStart is Start for a start that may fail.
func TryStart(ctx context.Context, t testing.TB, flags ...string) (*Server, error) {
	t.Helper()
	return start(ctx, t, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})), flags)
}

// StartLogging is Start for a test that reads the log.
func StartLogging(t testing.TB, log *slog.Logger, flags ...string) *Server {
	t.Helper()
	s, err := start(context.Background(), t, log, flags)
	Must(t, err)
	return s
}

func start(ctx context.Context, t testing.TB, log *slog.Logger, flags []string) (*Server, error) {
	t.Helper()
	s, common := prepare(t, flags)
	flags = slices.Concat(common, []string{"--secure-port=0", "--storage-backend=memory"}, flags)
	if hosted() {
		return s, startHosted(ctx, t, s, flags, controlplane.Environment{Logger: log})
	}
	running, err := keelson.Start(ctx, keelson.Options{DropIn: true, Flags: flags, Logger: log})
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { Must(t, running.Close()) })
	s.URL, s.Stop = running.URL(), running.Close
	return s, nil
}

// prepare writes a server's credentials and returns the flags that both servers take, before the given ones.
func prepare(t testing.TB, given []string) (*Server, []string) {
	t.Helper()
	ca, err := pki.NewCA("test-ca")
	Must(t, err)
	serving, err := ca.IssueServer("127.0.0.1", "localhost")
	Must(t, err)
	_, signingKey, err := pki.NewKey()
	Must(t, err)
	signingKeyFile := File(t, "sa.key", signingKey)
	common := []string{
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + File(t, "tls.crt", serving.CertPEM),
		"--tls-private-key-file=" + File(t, "tls.key", serving.KeyPEM),
		"--token-auth-file=" + File(t, "tokens.csv", []byte(users)),
		"--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-cluster-ip-range=127.77.0.0/16",
		"--allow-privileged=true",
	}
	if !slices.ContainsFunc(given, func(flag string) bool { return strings.HasPrefix(flag, "--service-account-signing-endpoint=") }) {
		common = append(common, "--service-account-key-file="+signingKeyFile, "--service-account-signing-key-file="+signingKeyFile)
	}
	return &Server{CA: ca.CertPEM}, common
}

// Config returns a client's configuration for a token: admin, alice, bob, node, or "" for nobody.
func (s *Server) Config(token string) *rest.Config {
	return &rest.Config{Host: s.URL, BearerToken: token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: s.CA}}
}

// Client returns an HTTP client that sends a token.
func (s *Server) Client(t testing.TB, token string) *http.Client {
	t.Helper()
	client, err := rest.HTTPClientFor(s.Config(token))
	Must(t, err)
	return client
}

// Kubeconfig returns the path of a kubeconfig for a token.
func (s *Server) Kubeconfig(t testing.TB, token string) string {
	t.Helper()
	return File(t, "kubeconfig", fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
`, s.URL, File(t, "ca.crt", s.CA), token))
}

// File writes a file that lasts as long as the test, and returns its path.
func File(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	Must(t, os.WriteFile(path, content, 0o600))
	return path
}

// Must ends the test if there is an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually ends the test unless check soon returns nil.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting: %v", err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}
