package controlplane

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

func BenchmarkTokens(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	cfg, env := config.StandaloneDefaults(), Environment{}.WithDefaults()
	cfg.Authentication.TokenFile = filepath.Join(b.TempDir(), "tokens")
	must(os.WriteFile(cfg.Authentication.TokenFile, []byte("static,alice,1"), 0o600))
	storage, err := OpenStorage(b.Context(), &cfg, env, nil)
	must(err)
	plane, err := New(b.Context(), cfg, Deps{Environment: env, Storage: storage, Advertised: netip.MustParseAddrPort("127.0.0.1:6443")})
	must(err)
	defer plane.Close()
	authenticator := plane.api.authenticator
	account, err := client.For[*corev1.ServiceAccount](plane.api.registry).
		Create(b.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "robot"}})
	must(err)
	issued := &authenticationv1.TokenRequest{ObjectMeta: account.ObjectMeta, Spec: authenticationv1.TokenRequestSpec{
		Audiences: authenticator.Audiences(), ExpirationSeconds: new(int64(3600)),
	}}
	must(authenticator.IssueToken(&resource.Request{}, issued))
	for name, token := range map[string]string{"static": "static", "service account": issued.Status.Token} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := authenticator.Review(b.Context(), token, nil, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
