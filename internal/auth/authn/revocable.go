package authn

import (
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// RevocablePrefix begins the serialNumber in the subject of a certificate that can be revoked. The whole of it names a
// Secret in kube-system, and the certificate holds only while that exists. So a record that is lost lets nobody in.
const RevocablePrefix = "keelson-user-"

var errRevoked = errors.New("the certificate has been revoked")

// recordOf returns the name of the Secret that a certificate depends on, or "".
func recordOf(leaf *x509.Certificate) string {
	if strings.HasPrefix(leaf.Subject.SerialNumber, RevocablePrefix) {
		return leaf.Subject.SerialNumber
	}
	return ""
}

func (a *Authenticator) hasRecord(name string) bool {
	return client.For[*corev1.Secret](a.registry).Entry(metav1.NamespaceSystem, name) != nil
}

func (a *Authenticator) checkRecord(ctx context.Context, name string) error {
	a.registry.TryBarrier(ctx) // it may have been revoked, or made, through another replica
	if !a.hasRecord(name) {
		return errRevoked
	}
	return nil
}

// recheckEvery is how soon a long request notices that the administrator's credential has been replaced.
const recheckEvery = 2 * time.Second

// WhileValid returns the context for a long-running request, which ends when its certificate is revoked or retired.
// The caller must call stop. It returns the request's own if there is no such certificate.
func (a *Authenticator) WhileValid(r *http.Request) (_ context.Context, stop func()) {
	if r.TLS == nil || len(r.TLS.PeerCertificates) == 0 {
		return r.Context(), func() {}
	}
	record, leaf := recordOf(r.TLS.PeerCertificates[0]), r.TLS.PeerCertificates[0]
	if record == "" && (!a.clients.own.IsKept() || leaf.Subject.CommonName != "admin") {
		return r.Context(), func() {}
	}
	if who, _ := a.byCertificate(r); who == nil {
		return r.Context(), func() {} // it is known by something else
	}
	ctx, cancel := context.WithCancel(r.Context())
	secret := resource.Selection{Resource: client.For[*corev1.Secret](a.registry).Resource(), Namespace: metav1.NamespaceSystem, Name: record}
	go func() {
		defer cancel()
		for ctx.Err() == nil {
			since := a.registry.Revision()
			if a.clients.own.Current().Retired(leaf) || record != "" && !a.hasRecord(record) {
				return
			}
			if record == "" {
				a.registry.AwaitMatch(ctx, since, recheckEvery)
			} else {
				a.registry.AwaitMatch(ctx, since, 0, secret)
			}
		}
	}()
	return ctx, cancel
}
