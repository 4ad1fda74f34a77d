package team

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/request"
)

const (
	recordsPath  = "/api/v1/namespaces/kube-system/secrets"
	requestsPath = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	recordType   = "keelson/user"
	recordKey    = "credential"
	// signingTimeout is how long a signer gets.
	signingTimeout = 10 * time.Second
)

// A Credential is what is known of one kubeconfig. Nothing in it is secret.
type Credential struct {
	ID      string    `json:"id"`
	User    string    `json:"user"`
	Groups  []string  `json:"groups,omitempty"`
	Added   time.Time `json:"added"`
	Expires time.Time `json:"expires"`
}

// AddUser returns a new kubeconfig for a user, which leads to address unless that is "".
func (c *Client) AddUser(ctx context.Context, name string, groups []string, life time.Duration, address string) ([]byte, error) {
	if life < 10*time.Minute || life > 365*24*time.Hour {
		return nil, fmt.Errorf("--for is %s: it must be from 10m to 8760h", life)
	}
	if address != "" && !strings.HasPrefix(address, "https://") {
		return nil, fmt.Errorf("--server is %q: it must begin with https://", address)
	}
	connection, err := c.connection(ctx, c.rest.Get().AbsPath(request.ConnectionRoute))
	if err != nil {
		return nil, err
	}
	key, keyPEM, err := pki.NewKey()
	if err != nil {
		return nil, err
	}
	credential := Credential{ID: strings.ToLower(rand.Text()[:10]), User: name, Groups: groups, Added: time.Now().UTC().Truncate(time.Second)}
	record := authn.RevocablePrefix + credential.ID
	asked, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject: pkix.Name{CommonName: name, Organization: groups, SerialNumber: record},
	}, key)
	if err != nil {
		return nil, err
	}
	certificate, err := c.haveSigned(ctx, record, asked, life)
	if err != nil {
		return nil, err
	}
	issued, err := cert.ParseCertsPEM(certificate)
	if err != nil {
		return nil, err
	}
	credential.Expires = issued[0].NotAfter
	described, _ := json.Marshal(credential) // it has only strings and times
	if _, err := exchange(ctx, c.rest.Post().AbsPath(recordsPath), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: record}, Type: recordType, Immutable: new(true), Data: map[string][]byte{recordKey: described},
	}); err != nil {
		return nil, err
	}
	connection.Server = c.addressFor(address, connection.Server)
	return host.Kubeconfig("keelson", name, *connection, &pki.Pair{CertPEM: certificate, KeyPEM: keyPEM})
}

// haveSigned makes and approves a CertificateSigningRequest, and returns its certificate.
func (c *Client) haveSigned(ctx context.Context, name string, asked []byte, life time.Duration) ([]byte, error) {
	r, err := exchange(ctx, c.rest.Post().AbsPath(requestsPath), &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: pem.EncodeToMemory(&pem.Block{Type: cert.CertificateRequestBlockType, Bytes: asked}), ExpirationSeconds: new(int32(life.Seconds())),
			SignerName: certificatesv1.KubeAPIServerClientSignerName, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	})
	if err != nil {
		return nil, err
	}
	defer c.rest.Delete().AbsPath(requestsPath, name).Do(ctx) // one that stays does no harm
	r.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "KeelsonUserAdd"}}
	r, err = exchange(ctx, c.rest.Put().AbsPath(requestsPath, name, "approval"), r)
	for deadline := time.Now().Add(signingTimeout); err == nil && len(r.Status.Certificate) == 0; {
		if last := r.Status.Conditions[len(r.Status.Conditions)-1]; last.Type != certificatesv1.CertificateApproved {
			return nil, fmt.Errorf("the signer has refused: %q", last.Message)
		}
		if time.Now().After(deadline) {
			return nil, errors.New("nothing signs this server's certificate requests: start it with --lifecycle-controllers=csr-signing")
		}
		time.Sleep(10 * time.Millisecond)
		r, err = exchange[certificatesv1.CertificateSigningRequest](ctx, c.rest.Get().AbsPath(requestsPath, name), nil)
	}
	if err != nil {
		return nil, err
	}
	return r.Status.Certificate, nil
}

// Credentials returns those that have not been revoked, by user and then by age.
func (c *Client) Credentials(ctx context.Context) ([]Credential, error) {
	records, err := exchange[corev1.SecretList](ctx, c.rest.Get().AbsPath(recordsPath).Param("fieldSelector", "type="+recordType), nil)
	if err != nil {
		return nil, err
	}
	credentials := []Credential{}
	for _, record := range records.Items {
		var credential Credential
		_ = json.Unmarshal(record.Data[recordKey], &credential) // one that says nothing is still listed, by its ID
		credential.ID = strings.TrimPrefix(record.Name, authn.RevocablePrefix)
		credentials = append(credentials, credential)
	}
	slices.SortFunc(credentials, func(a, b Credential) int { return cmp.Or(strings.Compare(a.User, b.User), a.Added.Compare(b.Added)) })
	return credentials, nil
}

// Revoke ends a user's credentials, or only the one with an ID unless that is "", and returns them.
func (c *Client) Revoke(ctx context.Context, user, id string) ([]Credential, error) {
	credentials, err := c.Credentials(ctx)
	if err != nil {
		return nil, err
	}
	credentials = slices.DeleteFunc(credentials, func(c Credential) bool { return c.User != user || id != "" && c.ID != id })
	for _, credential := range credentials {
		if err := c.rest.Delete().AbsPath(recordsPath, authn.RevocablePrefix+credential.ID).Do(ctx).Error(); err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return credentials, nil
}
