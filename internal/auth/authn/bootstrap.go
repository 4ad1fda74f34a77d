package authn

import (
	"context"
	"crypto/subtle"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
)

// bootstrapTokens accepts the tokens with which nodes join, each of which is a Secret in kube-system.
func bootstrapTokens(reg *registry.Registry) lookup {
	secrets := client.For[*corev1.Secret](reg)
	tokenForm := regexp.MustCompile(`^[a-z0-9]{6}\.[a-z0-9]{16}$`)
	groupForm := regexp.MustCompile(`^system:bootstrappers:[a-z0-9:-]{0,255}[a-z0-9]$`)
	return func(_ context.Context, token string) (user.Info, error) {
		if !tokenForm.MatchString(token) {
			return nil, nil
		}
		id, proof, _ := strings.Cut(token, ".")
		secret, err := secrets.GetCached(metav1.NamespaceSystem, "bootstrap-token-"+id)
		if secret == nil || secret.DeletionTimestamp != nil || secret.Type != corev1.SecretTypeBootstrapToken {
			return nil, err
		}
		value := func(key string) string { return string(secret.Data[key]) }
		if subtle.ConstantTimeCompare(secret.Data["token-secret"], []byte(proof)) == 0 ||
			value("token-id") != id || value("usage-bootstrap-authentication") != "true" {
			return nil, nil
		}
		if text := value("expiration"); text != "" {
			if expiry, err := time.Parse(time.RFC3339, text); err != nil || reg.Now().After(expiry) {
				return nil, nil
			}
		}
		groups := []string{"system:bootstrappers"}
		if text := value("auth-extra-groups"); text != "" {
			for group := range strings.SplitSeq(text, ",") {
				if !groupForm.MatchString(group) {
					return nil, nil
				}
				groups = append(groups, group)
			}
		}
		slices.Sort(groups)
		return authenticated(&user.DefaultInfo{Name: "system:bootstrap:" + id, Groups: slices.Compact(groups)}), nil
	}
}
