package serviceaccount

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	jose "gopkg.in/go-jose/go-jose.v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/request"
)

const keysPath, providerPath = "/openid/v1/jwks", "/.well-known/openid-configuration"

type providerDocument struct {
	Issuer        string   `json:"issuer"`
	Keys          string   `json:"jwks_uri"`
	ResponseTypes []string `json:"response_types_supported"`
	SubjectTypes  []string `json:"subject_types_supported"`
	Algorithms    []string `json:"id_token_signing_alg_values_supported"`
}

// Routes returns the paths at which others learn to verify tokens, given the server's host and port.
// There are none unless the issuer is a URL that OpenID discovery allows.
func (t *Tokens) Routes(address string) map[string]request.Handler {
	issuer := t.config.Issuers[0]
	if u, err := url.Parse(issuer); err != nil || u.Scheme != "https" || u.RawQuery != "" || u.Fragment != "" {
		return nil
	}
	routes := map[string]request.Handler{
		keysPath: t.publish("application/jwk-set+json", func(keys *keyring) ([]byte, error) {
			return json.Marshal(jose.JSONWebKeySet{Keys: keys.public})
		}),
		providerPath: t.publish("application/json", func(keys *keyring) ([]byte, error) {
			var algorithms []string
			for _, key := range keys.public {
				algorithms = append(algorithms, key.Algorithm)
			}
			slices.Sort(algorithms)
			return json.Marshal(providerDocument{
				Issuer: issuer, Keys: cmp.Or(t.config.JWKSURI, "https://"+address+keysPath),
				ResponseTypes: []string{"id_token"}, SubjectTypes: []string{"public"}, Algorithms: slices.Compact(algorithms),
			})
		}),
	}
	// OpenAPI lists both paths with a final slash, so generated clients ask for that.
	for _, path := range []string{keysPath, providerPath} {
		routes[path+"/*"] = func(w http.ResponseWriter, r *request.Request) error {
			if strings.TrimRight(r.URL.Path, "/") != path {
				return routeError(http.StatusNotFound)
			}
			return routes[path](w, r)
		}
	}
	return routes
}

func routeError(code int) error {
	err := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false)
	err.ErrStatus.Details = &metav1.StatusDetails{}
	return err
}

func (t *Tokens) publish(mediaType string, render func(*keyring) ([]byte, error)) request.Handler {
	return func(w http.ResponseWriter, r *request.Request) error {
		if r.Method != http.MethodGet {
			return routeError(http.StatusMethodNotAllowed)
		}
		keys, err := t.keys()
		if err != nil {
			return err
		}
		document, err := render(keys)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("Cache-Control", fmt.Sprintf("public, max-age=%d", keys.goodFor/time.Second))
		_, _ = w.Write(document) // fails only if the client is gone
		return nil
	}
}
