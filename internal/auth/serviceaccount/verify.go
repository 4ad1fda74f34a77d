package serviceaccount

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	jose "gopkg.in/go-jose/go-jose.v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// A verifiedToken has a good signature. Whether it is still in force is asked at each use.
type verifiedToken struct {
	claims
	who user.Info
	// by are the keys that it was checked with. The next ones may lack its key.
	by *keyring
}

var errInvalidated = errors.New("service account token has been invalidated")

// Verify returns a token's user, and those of the audiences that it is for.
// It returns nil and no error if the token is not a service account's.
func (t *Tokens) Verify(ctx context.Context, token string, audiences []string, notes *resource.Notes) (*authenticator.Response, error) {
	g, err := t.open(ctx, token)
	if g == nil {
		return nil, err
	}
	held := []string(g.Audience)
	if len(held) == 0 {
		notes.Annotate("authentication.k8s.io/legacy-token", g.Subject)
		held = t.config.Audiences
	}
	shared := CommonAudiences(audiences, held)
	if len(shared) == 0 {
		return nil, fmt.Errorf("token audiences %q is invalid for the target audiences %q", held, audiences)
	}
	inForce := func() error {
		if g.Issuer == legacyIssuer {
			return t.checkLegacy(ctx, token, &g.claims, notes)
		}
		return t.checkBound(&g.claims, notes)
	}
	// Another server may have issued it, for objects that this one has yet to hear of.
	if err = inForce(); err != nil && t.registry.IsReplica() && t.registry.Barrier(ctx) == nil {
		err = inForce()
	}
	if err != nil {
		return nil, err
	}
	return &authenticator.Response{User: g.who, Audiences: shared}, nil
}

func (t *Tokens) open(ctx context.Context, token string) (*verifiedToken, error) {
	if known, found := t.verified.Get(token); found && t.isCurrent(known.(*verifiedToken).by) {
		return known.(*verifiedToken), nil
	}
	if !isCompact(token) {
		return nil, nil
	}
	g := &verifiedToken{}
	signed, err := jose.ParseSigned(token)
	if err != nil || json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &g.claims) != nil ||
		g.Issuer != legacyIssuer && !slices.Contains(t.config.Issuers, g.Issuer) {
		return nil, nil
	}
	if t.external != nil {
		g.by, err = t.external.keysWith(ctx, signed.Signatures[0].Header.KeyID)
	} else {
		g.by, err = t.keys()
	}
	if err == nil {
		err = g.by.verify(signed)
	}
	if err != nil {
		return nil, err
	}
	g.who = g.user()
	t.verified.Add(token, g)
	return g, nil
}

func (t *Tokens) isCurrent(ring *keyring) bool {
	if t.external != nil {
		return ring == t.external.ring.Load()
	}
	return ring == t.own.current.Load() && ring.inForce()
}

// isCompact reports whether a token has the form in which they are issued. The library
// would also take JWS in JSON, and claims with spaces among them.
func isCompact(token string) bool {
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 3 || strings.HasPrefix(strings.TrimSpace(token), "{") {
		return false
	}
	_, err := base64.RawURLEncoding.DecodeString(parts[1])
	return err == nil
}

func (c *claims) user() user.Info {
	info := serviceaccount.ServiceAccountInfo{Namespace: c.LegacyNamespace, Name: c.LegacyName, UID: string(c.LegacyUID)}
	b := c.Bound
	if c.Issuer != legacyIssuer {
		info = serviceaccount.ServiceAccountInfo{
			Namespace: b.Namespace, Name: b.Account.Name, UID: string(b.Account.UID),
			PodName: b.Pod.Name, PodUID: string(b.Pod.UID), NodeName: b.Node.Name, NodeUID: string(b.Node.UID),
		}
		if c.ID != "" {
			info.CredentialID = "JTI=" + c.ID
		}
	}
	who := info.UserInfo()
	return &user.DefaultInfo{Name: who.GetName(), UID: who.GetUID(), Groups: append(who.GetGroups(), user.AllAuthenticated), Extra: who.GetExtra()}
}

func (t *Tokens) checkBound(c *claims, notes *resource.Notes) error {
	now, b := t.now(), &c.Bound
	switch {
	case c.NotBefore != nil && now.Add(leeway).Before(c.NotBefore.Time()):
		return errors.New("service account token is not valid yet")
	case c.Expiry != nil && now.Add(-leeway).After(c.Expiry.Time()):
		return errors.New("service account token has expired")
	case c.IssuedAt != nil && now.Add(leeway).Before(c.IssuedAt.Time()):
		return errors.New("service account token is issued in the future")
	}
	switch account, err := stateOf(t.accounts, b.Namespace, b.Account.Name); {
	case err != nil:
		return err
	case account == nil:
		return apierrors.NewNotFound(corev1.Resource("serviceaccounts"), b.Account.Name)
	case account.uid != b.Account.UID:
		return fmt.Errorf("service account UID (%s) does not match claim (%s)", account.uid, b.Account.UID)
	case account.gone(now):
		return fmt.Errorf("service account %s/%s has been deleted", b.Namespace, b.Account.Name)
	}
	err := errors.Join(stillThere(t.secrets, b.Namespace, b.Secret, now), stillThere(t.pods, b.Namespace, b.Pod, now))
	if err == nil && b.Pod.Name == "" {
		err = stillThere(t.nodes, "", b.Node, now)
	}
	if b.WarnAfter != nil && now.After(b.WarnAfter.Time()) {
		notes.Annotate("authentication.k8s.io/stale-token",
			fmt.Sprintf("subject: %s, seconds after warning threshold: %d", c.Subject, now.Unix()-int64(*b.WarnAfter)))
	}
	return err
}

func stillThere[T resource.Object](client client.Client[T], namespace string, ref reference, now time.Time) error {
	if ref == (reference{}) {
		return nil
	}
	switch found, err := stateOf(client, namespace, ref.Name); {
	case err != nil:
		return err
	case found != nil && found.uid != ref.UID:
		return fmt.Errorf("%s UID (%s) does not match service account %[1]s ref claim (%[3]s)", client.Resource().Singular, found.uid, ref.UID)
	case found.gone(now):
		return errInvalidated
	}
	return nil
}
