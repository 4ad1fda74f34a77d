package lifecycle

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
)

const (
	longestCertificate = 365 * 24 * time.Hour
	// backdating is for clocks that are behind. It counts towards a certificate's life, unless that is shorter than shortLife.
	backdating, shortLife = 5 * time.Minute, 8 * time.Hour
)

type signingRequest = *certificatesv1.CertificateSigningRequest

// registerSigning issues the approved requests of the three built-in signers.
func registerSigning(m *workqueue.Manager, signer func() (*pki.Pair, error)) {
	requests := clientAs[signingRequest](m, "certificate-controller")
	queue := m.NewQueue("csr-signing", func(ctx context.Context, key workqueue.Key) error {
		r, err := requests.GetCached("", key.Name)
		if err != nil || r == nil || !awaitsIssue(r) {
			return err
		}
		ca, err := signer()
		if err != nil {
			return err
		}
		_, err = requests.Subresource("status").Edit(ctx, "", key.Name, func(r signingRequest) error {
			if !awaitsIssue(r) {
				return nil
			}
			return issue(r, ca, m.Registry.Now())
		})
		return err
	})
	m.Watch(requests.Resource(), func(key workqueue.Key, _ registry.Change) { queue.Add(key) })
}

func awaitsIssue(r signingRequest) bool {
	has := func(kind certificatesv1.RequestConditionType) bool {
		return slices.ContainsFunc(r.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool { return c.Type == kind })
	}
	signers := []string{certificatesv1.KubeAPIServerClientSignerName, certificatesv1.KubeAPIServerClientKubeletSignerName, certificatesv1.KubeletServingSignerName}
	return slices.Contains(signers, r.Spec.SignerName) && len(r.Status.Certificate) == 0 &&
		has(certificatesv1.CertificateApproved) && !has(certificatesv1.CertificateDenied) && !has(certificatesv1.CertificateFailed)
}

// issue gives a request its certificate, or the condition that says why its signer refuses.
func issue(r signingRequest, ca *pki.Pair, now time.Time) error {
	block, _ := pem.Decode(r.Spec.Request)
	if block == nil {
		return errors.New("the request is not PEM")
	}
	asked, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return err
	}
	usages := sets.New(r.Spec.Usages...)
	if refusal := signersRefusal(r.Spec.SignerName, asked, usages); refusal != "" {
		r.Status.Conditions = append(r.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
			Type: certificatesv1.CertificateFailed, Status: corev1.ConditionTrue, Reason: "SignerValidationFailure", Message: refusal, LastUpdateTime: metav1.NewTime(now),
		})
		return nil
	}
	life := longestCertificate
	if seconds := r.Spec.ExpirationSeconds; seconds != nil {
		life = min(life, time.Duration(*seconds)*time.Second)
	}
	if life >= shortLife {
		life -= backdating
	}
	issued := time.Now() // handshakes keep to the machine's clock
	template := &x509.Certificate{
		RawSubject: asked.RawSubject, DNSNames: asked.DNSNames, IPAddresses: asked.IPAddresses, EmailAddresses: asked.EmailAddresses, URIs: asked.URIs,
		NotBefore: issued.Add(-backdating), NotAfter: issued.Add(min(life, ca.TLS.Leaf.NotAfter.Sub(issued))),
		BasicConstraintsValid: true, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if usages.Has(certificatesv1.UsageServerAuth) {
		template.ExtKeyUsage[0] = x509.ExtKeyUsageServerAuth
	}
	if usages.Has(certificatesv1.UsageDigitalSignature) {
		template.KeyUsage |= x509.KeyUsageDigitalSignature
	}
	if usages.Has(certificatesv1.UsageKeyEncipherment) {
		template.KeyUsage |= x509.KeyUsageKeyEncipherment
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.TLS.Leaf, asked.PublicKey, ca.TLS.PrivateKey)
	r.Status.Certificate = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return err
}

// signersRefusal returns kube-controller-manager's words for what a signer does not sign, or "".
func signersRefusal(signer string, asked *x509.CertificateRequest, usages sets.Set[certificatesv1.KeyUsage]) string {
	purpose, serving := certificatesv1.UsageClientAuth, signer == certificatesv1.KubeletServingSignerName
	if serving {
		purpose = certificatesv1.UsageServerAuth
	}
	allowed := sets.New(purpose, certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment)
	if signer == certificatesv1.KubeAPIServerClientSignerName {
		if others := sets.List(usages.Difference(allowed)); len(others) > 0 {
			return fmt.Sprint("invalid usage for client certificate: ", others[0])
		}
		if !usages.Has(purpose) {
			return "missing required usage for client certificate: client auth"
		}
		return ""
	}
	switch {
	case !slices.Equal(asked.Subject.Organization, []string{"system:nodes"}):
		return "subject organization is not system:nodes"
	case serving && len(asked.DNSNames)+len(asked.IPAddresses) == 0:
		return "DNS or IP subjectAltName is required"
	case !serving && len(asked.DNSNames) > 0:
		return "DNS subjectAltNames are not allowed"
	case len(asked.EmailAddresses) > 0:
		return "Email subjectAltNames are not allowed"
	case !serving && len(asked.IPAddresses) > 0:
		return "IP subjectAltNames are not allowed"
	case len(asked.URIs) > 0:
		return "URI subjectAltNames are not allowed"
	case !strings.HasPrefix(asked.Subject.CommonName, "system:node:"):
		return "subject common name does not begin with system:node:"
	case !allowed.IsSuperset(usages) || !usages.HasAll(purpose, certificatesv1.UsageDigitalSignature):
		return fmt.Sprint("usages did not match ", sets.List(allowed))
	}
	return ""
}
