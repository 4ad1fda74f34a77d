package server

import (
	"os"
	"path/filepath"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/registry"
)

func BenchmarkTokens(b *testing.B) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	config := StandaloneDefaults()
	config.Port, config.Authentication.TokenFile = 0, filepath.Join(b.TempDir(), "tokens")
	must(os.WriteFile(config.Authentication.TokenFile, []byte("static,alice,1"), 0o600))
	s, err := Start(b.Context(), config)
	must(err)
	defer s.Close()
	account, err := registry.For[*corev1.ServiceAccount](s.registry).
		Create(b.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "robot"}})
	must(err)
	issued := &authenticationv1.TokenRequest{ObjectMeta: account.ObjectMeta, Spec: authenticationv1.TokenRequestSpec{
		Audiences: s.authenticator.Accounts.Audiences(), ExpirationSeconds: new(int64(3600)),
	}}
	must(s.authenticator.Accounts.Issue(&registry.Request{}, issued))
	for name, token := range map[string]string{"static": "static", "service account": issued.Status.Token} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := s.authenticator.Review(b.Context(), token, nil, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
