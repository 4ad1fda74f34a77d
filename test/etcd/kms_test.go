package etcd_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	kmsapi "k8s.io/kms/apis/v2"

	"github.com/keelson/keelson/test/harness"
)

// A plugin is a KMS whose cipher is to reverse the bytes.
type plugin struct {
	kmsapi.UnimplementedKeyManagementServiceServer
	// provider is its entry in a configuration.
	provider string
	key      atomic.Int32
	away     atomic.Bool
}

func startPlugin(t *testing.T) *plugin {
	folder, err := os.MkdirTemp("", "kms") // a test's own has too long a name for a socket
	harness.Must(t, err)
	listener, err := net.Listen("unix", filepath.Join(folder, "socket"))
	harness.Must(t, err)
	p, server := &plugin{provider: fmt.Sprintf("{kms: {apiVersion: v2, name: vault, endpoint: 'unix://%s'}}", listener.Addr())}, grpc.NewServer()
	kmsapi.RegisterKeyManagementServiceServer(server, p)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Stop(); _ = os.RemoveAll(folder) })
	return p
}

func (p *plugin) fault() error {
	if p.away.Load() {
		return errors.New("the vault is sealed")
	}
	return nil
}

func (p *plugin) keyID() string { return fmt.Sprint("vault-key-", p.key.Load()) }

func (p *plugin) Status(context.Context, *kmsapi.StatusRequest) (*kmsapi.StatusResponse, error) {
	return &kmsapi.StatusResponse{Version: "v2", Healthz: "ok", KeyId: p.keyID()}, p.fault()
}

func (p *plugin) Encrypt(_ context.Context, r *kmsapi.EncryptRequest) (*kmsapi.EncryptResponse, error) {
	slices.Reverse(r.Plaintext)
	return &kmsapi.EncryptResponse{Ciphertext: r.Plaintext, KeyId: p.keyID()}, p.fault()
}

func (p *plugin) Decrypt(_ context.Context, r *kmsapi.DecryptRequest) (*kmsapi.DecryptResponse, error) {
	slices.Reverse(r.Ciphertext)
	return &kmsapi.DecryptResponse{Plaintext: r.Ciphertext}, p.fault()
}

func TestKMSAwayAndRotated(t *testing.T) {
	t.Parallel()
	m, kms := startEtcd(t, 1)[0], startPlugin(t)
	keys := keysFlag(t, rule("secrets", kms.provider))
	writer, reader := start(t, onEtcd(m.url()), keys), start(t, onEtcd(m.url()), keys)

	// The writer has its seed, which the reader cannot decrypt for now.
	kms.away.Store(true)
	watcher, err := reader.configMaps().Watch(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	defer watcher.Stop()
	writer.createSecret(t, "s")
	if _, err := reader.secrets().Get(t.Context(), "s", metav1.GetOptions{}); !apierrors.IsInternalError(err) || !mentions(err, "sealed") {
		t.Errorf("while the KMS is away, a read gave %v", err)
	}
	reader.create(t, "during")
	expectEvent(t, watcher, watch.Added, "during")
	if body, err := reader.probe(t, "/livez"); err != nil {
		t.Errorf("the reader's /livez says %s", body)
	}
	harness.Eventually(t, func() error {
		if body, _ := writer.probe(t, "/readyz"); !strings.Contains(body, "[-]kms-providers failed") || !strings.Contains(body, "sealed") {
			return fmt.Errorf("/readyz says %s", body)
		}
		return nil
	})
	if body, err := writer.probe(t, "/livez"); err != nil {
		t.Errorf("/livez says %s", body)
	}

	kms.key.Add(1)
	kms.away.Store(false)
	writer.awaitReady(t)
	reader.awaitReady(t)
	harness.Eventually(t, func() error { _, err := reader.secrets().List(t.Context(), metav1.ListOptions{}); return err })
	reader.expectSecret(t, "s")
	reader.create(t, "after")
	expectEvent(t, watcher, watch.Added, "after")
	writer.expectOneRewrite(t, "s")
	if value := m.value(t, "/registry/secrets/default/s"); !strings.HasPrefix(value, "k8s:enc:kms:v2:vault:") || !strings.Contains(value, kms.keyID()) {
		t.Errorf("after the rotation etcd holds %q", value)
	}
}
