package aggregator

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// retryAfter is the pause after a failure to publish.
const retryAfter = time.Second

const (
	trustName = "extension-apiserver-authentication"
	// trustInterval is how long a reloaded CA can stay unpublished.
	trustInterval = 10 * time.Second
	// expiryGrace keeps a CA published a little past its end, for clocks that are behind.
	expiryGrace = 5 * time.Minute
)

// Trust is whom extension servers should believe: clients with certificates, and proxies that name a user.
type Trust struct {
	ClientCAs []*x509.Certificate
	Proxies   authn.FrontProxy
}

// PublishTrust keeps the ConfigMap from which extension servers learn it, until ctx ends.
// What is there already stays, since other servers on the same store may have other CAs.
func (a *Aggregator) PublishTrust(ctx context.Context, current func() (Trust, error)) {
	configMaps := client.For[*corev1.ConfigMap](a.Registry)
	record := resource.Selection{Resource: configMaps.Resource(), Namespace: metav1.NamespaceSystem, Name: trustName}
	for ctx.Err() == nil {
		since, pause := a.Registry.Revision(), trustInterval
		trust, err := current()
		if err == nil && len(trust.ClientCAs)+len(trust.Proxies.CAs) == 0 {
			return // no flag names a CA, so there never will be one
		}
		if err == nil {
			err = trust.publish(ctx, configMaps, a.Registry.Now())
		}
		if err != nil && !apierrors.IsAlreadyExists(err) && ctx.Err() == nil {
			a.Log.Warn("cannot keep the ConfigMap "+trustName, "error", err)
			pause = retryAfter
		}
		a.Registry.AwaitMatch(ctx, since, pause, record)
	}
}

func (t Trust) publish(ctx context.Context, configMaps client.Client[*corev1.ConfigMap], now time.Time) error {
	present, err := configMaps.GetCached(metav1.NamespaceSystem, trustName)
	switch {
	case err != nil:
	case present == nil:
		_, err = configMaps.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: trustName}, Data: t.addedTo(nil, now),
		})
	case !maps.Equal(present.Data, t.addedTo(present.Data, now)):
		_, err = configMaps.Update(ctx, metav1.NamespaceSystem, trustName, func(c *corev1.ConfigMap) error {
			c.Data = t.addedTo(c.Data, now)
			return nil
		})
	}
	return err
}

// addedTo returns the ConfigMap's next data. Whatever cannot be read in the old is dropped.
func (t Trust) addedTo(old map[string]string, now time.Time) map[string]string {
	data := map[string]string{}
	addAuthorities := func(key string, own []*x509.Certificate) bool {
		all, _ := cert.ParseCertsPEM([]byte(old[key]))
		// A CA that has been replaced comes with a shorter life.
		all = slices.DeleteFunc(all, func(published *x509.Certificate) bool {
			return slices.ContainsFunc(own, func(c *x509.Certificate) bool {
				return pki.SameKey(c, published) && !c.Equal(published) && c.NotAfter.Before(published.NotAfter)
			})
		})
		all = append(all, own...)
		for i, ca := range all {
			if slices.IndexFunc(all, ca.Equal) == i && ca.NotAfter.Add(expiryGrace).After(now) {
				data[key] += string(pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: ca.Raw}))
			}
		}
		return data[key] != ""
	}
	addAuthorities("client-ca-file", t.ClientCAs)
	if !addAuthorities("requestheader-client-ca-file", t.Proxies.CAs) {
		return data
	}
	for key, own := range map[string][]string{
		"requestheader-username-headers": t.Proxies.UsernameHeaders, "requestheader-uid-headers": t.Proxies.UIDHeaders,
		"requestheader-group-headers": t.Proxies.GroupHeaders, "requestheader-extra-headers-prefix": t.Proxies.ExtraPrefixes,
		"requestheader-allowed-names": t.Proxies.AllowedNames,
	} {
		var before []string
		_ = json.Unmarshal([]byte(old[key]), &before)
		all := []string{}
		for _, value := range append(before, own...) {
			if !slices.Contains(all, value) {
				all = append(all, value)
			}
		}
		if len(all) > 0 || key != "requestheader-uid-headers" {
			text, _ := json.Marshal(all) // strings always encode
			data[key] = string(text)
		}
	}
	return data
}
