package filters

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/resource"
)

// withAuthentication finds a request's user, or refuses it.
func (c *Config) withAuthentication(x *exchange, next handler) {
	r := x.r
	who, err := c.Authenticator.Authenticate(r)
	r.User = who
	if answered := c.TestHooks.Answered; answered != nil {
		x.w.onStatus = func(code int) { answered(r, code) }
	}
	// A stranger gets one round of requests for each handshake, which makes a flood of HTTP/2 resets costly to send.
	isStranger := err != nil || isAnonymous(who)
	if isStranger && r.Level.Enabled("UnauthenticatedHTTP2DOSMitigation") {
		x.goAway()
	}
	if err != nil {
		c.Log.Debug("a request is not authenticated", "path", r.URL.Path, "error", err)
		c.refuseUnauthenticated(x, apierrors.NewUnauthorized("Unauthorized"))
		return
	}
	next(x)
}

func isAnonymous(who user.Info) bool {
	return who.GetName() == user.Anonymous || slices.Contains(who.GetGroups(), user.AllUnauthenticated)
}

// refuseUnauthenticated answers, and audits, a request that will not reach withAudit.
func (c *Config) refuseUnauthenticated(x *exchange, err error) {
	trail := c.Auditor.Begin(x.r, x.w.Header().Get(auditIDHeader))
	x.fail(err)
	trail.Started(x.w.code)
}

// withAudit records a request and its outcome.
func (c *Config) withAudit(x *exchange, next handler) {
	trail := c.Auditor.Begin(x.r, x.w.Header().Get(auditIDHeader))
	if x.r.LongRunning() {
		x.w.streaming = trail
	}
	defer func() {
		if cause := recover(); cause != nil {
			trail.Panicked(cause)
			panic(cause)
		}
		trail.Completed(cmp.Or(x.w.code, http.StatusOK))
	}()
	if err := trail.Received(); err != nil {
		x.fail(err)
		return
	}
	next(x)
}

// withImpersonation replaces a request's user with the one that its headers name, if that is allowed.
func (c *Config) withImpersonation(x *exchange, next handler) {
	if err := authz.Impersonate(c.Authorizer, x.r); err != nil {
		x.forbid(err)
		return
	}
	next(x)
}

// withAuthorization refuses a request that its user may not make.
func (c *Config) withAuthorization(x *exchange, next handler) {
	var decider authorizer.UnconditionalAuthorizer = c.Authorizer
	if x.r.Exchanged != nil {
		decider = annotating(c.Authorizer, &x.r.Notes)
	}
	if err := authz.Require(x.r.Context(), decider, x.r); err != nil {
		x.forbid(err)
		return
	}
	next(x)
}

// forbid answers with a refusal, whose message repeats what the client sent.
func (x *exchange) forbid(err error) {
	x.w.Header().Set("X-Content-Type-Options", "nosniff")
	x.fail(err)
}

// annotating returns an authorizer that notes its decision for the audit log.
func annotating(inner authorizer.UnconditionalAuthorizer, notes *resource.Notes) authorizer.AuthorizerFunc {
	return func(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		const decisionKey, reasonKey = "authorization.k8s.io/decision", "authorization.k8s.io/reason"
		decision, reason, err := inner.Authorize(ctx, a)
		switch {
		case decision == authorizer.DecisionAllow:
			notes.Annotate(decisionKey, "allow")
		case err == nil:
			notes.Annotate(decisionKey, "forbid")
		default:
			notes.Annotate(reasonKey, "internal error")
		}
		notes.Annotate(reasonKey, reason)
		return decision, reason, err
	}
}
