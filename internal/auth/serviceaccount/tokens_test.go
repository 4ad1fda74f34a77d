package serviceaccount_test

import (
	"cmp"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/auth/serviceaccount"
	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func remove(t *testing.T, reg *registry.Registry, plural, name string) {
	req := &resource.Request{
		Context: t.Context(), Registry: reg, Verb: resource.Delete, Resource: reg.ResourceIn(plural), Name: name, User: &user.DefaultInfo{},
	}
	if req.Resource.Namespaced {
		req.Namespace = "default"
	}
	_, err := reg.Delete(req, &metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	must(t, err)
}

func TestIssueAndVerify(t *testing.T) {
	type config = serviceaccount.Config
	const valid, invalidated = "system:serviceaccount:default:a", "service account token has been invalidated"
	const expired = "service account token has expired"
	for _, c := range []struct {
		name   string
		config config
		// The token is bound to this object, if kind is set.
		kind, object string
		seconds      int64
		audience     string
		// Between issue and use, time passes and an object, given by its collection and name, is deleted.
		later   time.Duration
		deleted string
		want    string
	}{
		{name: "a token names its account", want: valid},
		{name: "it lasts a minute past its expiry", later: time.Hour + 30*time.Second, want: valid},
		{name: "and no longer", later: time.Hour + 2*time.Minute, want: expired},
		{name: "it is not valid before its issue", later: -2 * time.Minute, want: "service account token is not valid yet"},
		{name: "it is only for its audience", audience: "other", want: `token audiences ["other"] is invalid`},
		{name: "it ends with its account", deleted: "serviceaccounts a", want: `serviceaccounts "a" not found`},
		{name: "it ends with its pod", kind: "Pod", object: "p", deleted: "pods p", want: invalidated},
		{name: "it ends with its secret", kind: "Secret", object: "s", deleted: "secrets s", want: invalidated},
		{name: "it ends with its node", kind: "Node", object: "node", deleted: "minions node", want: invalidated},
		{name: "a pod's token outlives the pod's node", kind: "Pod", object: "p", deleted: "minions node", want: valid},
		{name: "the bound object exists", kind: "Pod", object: "absent", want: `pods "absent" not found`},
		{name: "the bound pod runs as the account", kind: "Pod", object: "other", want: "cannot bind token for serviceaccount"},
		{name: "other kinds cannot be bound", kind: "ConfigMap", object: "c", want: "cannot bind token to object of type"},
		{name: "the maximum shortens a token", config: config{MaxExpiration: time.Hour}, seconds: 86400, later: 2 * time.Hour, want: expired},
		{name: "a pod's default token is extended", config: config{Extend: true}, kind: "Pod", object: "p", seconds: 3607, later: 2 * time.Hour, want: valid},
		{name: "not without the setting", kind: "Pod", object: "p", seconds: 3607, later: 2 * time.Hour, want: expired},
		{name: "not with another lifetime", config: config{Extend: true}, kind: "Pod", object: "p", later: 2 * time.Hour, want: expired},
		{name: "not without a pod", config: config{Extend: true}, seconds: 3607, later: 2 * time.Hour, want: expired},
	} {
		t.Run(c.name, func(t *testing.T) {
			start := time.Now()
			var passed atomic.Int64
			reg := ruletest.Registry(t, func() time.Time { return start.Add(time.Duration(passed.Load())) }, account,
				`{apiVersion: v1, kind: Node, metadata: {name: node}}`,
				`{apiVersion: v1, kind: Secret, metadata: {name: s}}`,
				`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {serviceAccountName: a, nodeName: node, containers: [{name: a, image: i}]}}`,
				`{apiVersion: v1, kind: Pod, metadata: {name: other}, spec: {containers: [{name: a, image: i}]}}`)
			tokens := newTokens(t, c.config, reg, nil)
			spec := authenticationv1.TokenRequestSpec{
				Audiences: []string{cmp.Or(c.audience, tokens.Audiences()[0])}, ExpirationSeconds: new(cmp.Or(c.seconds, 3600)),
			}
			if c.kind != "" {
				spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: c.kind, Name: c.object}
			}
			token, err := issue(t, tokens, reg, spec)
			got := fmt.Sprint(err)
			if err == nil {
				passed.Store(int64(c.later))
				if plural, name, found := strings.Cut(c.deleted, " "); found {
					remove(t, reg, plural, name)
				}
				got = verify(t, tokens, token)
			}
			if !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

const account = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}`

func newTokens(t *testing.T, config serviceaccount.Config, reg *registry.Registry, origin *serviceaccount.Tokens) *serviceaccount.Tokens {
	tokens, err := serviceaccount.New(config, reg, slog.New(slog.DiscardHandler), origin)
	must(t, err)
	return tokens
}

func issue(t *testing.T, tokens *serviceaccount.Tokens, reg *registry.Registry, spec authenticationv1.TokenRequestSpec) (string, error) {
	stored, err := client.For[*corev1.ServiceAccount](reg).Get(t.Context(), "default", "a")
	must(t, err)
	asked := &authenticationv1.TokenRequest{ObjectMeta: stored.ObjectMeta, Spec: spec}
	err = tokens.Issue(&resource.Request{Context: t.Context()}, asked)
	return asked.Status.Token, err
}

// verify returns a token's user, or the reason that it is refused.
func verify(t *testing.T, tokens *serviceaccount.Tokens, token string) string {
	response, err := tokens.Verify(t.Context(), token, tokens.Audiences(), nil)
	switch {
	case err != nil:
		return err.Error()
	case response == nil:
		return "not a service account's"
	}
	return response.User.GetName()
}

func TestWhoAcceptsAToken(t *testing.T) {
	reg := ruletest.Registry(t, time.Now, account)
	config := serviceaccount.Config{Issuers: []string{"old"}}
	issuer := newTokens(t, config, reg, nil)
	token, err := issue(t, issuer, reg, authenticationv1.TokenRequestSpec{Audiences: config.Issuers, ExpirationSeconds: new(int64(3600))})
	must(t, err)
	for _, c := range []struct {
		name   string
		tokens *serviceaccount.Tokens
		want   string
	}{
		{"a server that lists its issuer", newTokens(t, serviceaccount.Config{Issuers: []string{"new", "old"}}, reg, issuer), "system:serviceaccount:default:a"},
		{"not one with another issuer", newTokens(t, serviceaccount.Config{Issuers: []string{"new"}}, reg, issuer), "not a service account's"},
		{"not one with another key", newTokens(t, config, reg, nil), "invalid signature"},
		{"not one whose account is another of that name", newTokens(t, config, ruletest.Registry(t, time.Now, account), issuer), "service account UID"},
	} {
		if got := verify(t, c.tokens, token); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestBadSettingsNameTheirFlag(t *testing.T) {
	reg := ruletest.Registry(t, time.Now)
	absent := t.TempDir() + "/absent"
	for want, config := range map[string]serviceaccount.Config{
		"--service-account-issuer must not be empty":  {Issuers: []string{""}},
		"--service-account-issuer has a colon":        {Issuers: []string{":a"}},
		`--service-account-issuer "a" is given twice`: {Issuers: []string{"a", "a"}},
		"--service-account-max-token-expiration":      {MaxExpiration: time.Minute},
		"--service-account-jwks-uri":                  {JWKSURI: "http://a.test"},
		"--service-account-key-file":                  {KeyFiles: []string{absent}},
		"--service-account-signing-key-file":          {SigningKeyFile: absent},
	} {
		if _, err := serviceaccount.New(config, reg, nil, nil); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
