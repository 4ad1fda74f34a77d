package filters

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// withAuthentication finds a request's user, or refuses it.
func (c *Config) withAuthentication(x *exchange, next handler) {
	r, began := x.r, time.Now()
	who, err := c.Authenticator.Authenticate(r)
	r.User = who
	c.reportLogin(r, err, time.Since(began))
	if answered := c.TestHooks.Answered; answered != nil {
		x.w.onStatus = func(code int) { answered(r, code) }
	}
	// A stranger gets one round of requests for each handshake, which makes a flood of HTTP/2 resets costly to send.
	isStranger := err != nil || isAnonymous(who)
	if isStranger && r.Level.Enabled("UnauthenticatedHTTP2DOSMitigation") {
		x.goAway()
	}
	if err != nil {
		c.refuseUnauthenticated(x, apierrors.NewUnauthorized("Unauthorized"))
		return
	}
	if r.LongRunning() {
		valid, stop := c.Authenticator.WhileValid(r.Request)
		defer stop()
		r.Request = r.WithContext(valid)
	}
	next(x)
}

// reportLogin counts an authentication, and logs its failure. To have no credentials, as a probe may, is no trouble.
func (c *Config) reportLogin(r *request.Request, err error, took time.Duration) {
	if err == nil {
		c.Metrics.Authenticated(r.User.GetName(), took)
		return
	}
	result, log, level := "error", c.limitedLog, slog.LevelWarn
	if errors.Is(err, authn.ErrNoCredentials) {
		result, level = "failure", slog.LevelDebug
	}
	c.Metrics.Unauthenticated(result, took)
	if c.Log.Enabled(r.Context(), slog.LevelDebug) {
		log = c.Log
	}
	// A stranger chooses the length of the path, and of an error that quotes a token's claims.
	log.Log(r.Context(), level, "a request is not authenticated",
		"srcIP", r.RemoteAddr, "path", fmt.Sprintf("%.200s", r.URL.Path), "error", fmt.Sprintf("%.1000v", err))
}

func isAnonymous(who user.Info) bool {
	return who.GetName() == user.Anonymous || slices.Contains(who.GetGroups(), user.AllUnauthenticated)
}

// refuseUnauthenticated answers, and audits, a request that will not reach withAudit.
func (c *Config) refuseUnauthenticated(x *exchange, err error) {
	trail := c.Auditor.Begin(x.r, x.auditID[0])
	x.fail(err)
	trail.Started(x.w.code)
}

// withAudit records a request and its outcome.
func (c *Config) withAudit(x *exchange, next handler) {
	trail := c.Auditor.Begin(x.r, x.auditID[0])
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
	if strings.HasPrefix(x.r.URL.Path, request.WhyRoutes) {
		next(x)
		return
	}
	began := time.Now()
	decision, reason, err := c.Authorizer.Authorize(x.r.Context(), x.r)
	c.Metrics.Authorized(resultLabel(decision, err), time.Since(began))
	if x.r.Exchanged != nil {
		annotateDecision(&x.r.Notes, decision, reason, err)
	}
	if err := authz.Refusal(x.r, decision, reason, err); err != nil {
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

func resultLabel(decision authorizer.Decision, err error) string {
	switch {
	case decision == authorizer.DecisionAllow:
		return "allowed"
	case err != nil:
		return "error"
	case decision == authorizer.DecisionDeny:
		return "denied"
	}
	return "no-opinion"
}

// annotateDecision notes a decision for the audit log.
func annotateDecision(notes *resource.Notes, decision authorizer.Decision, reason string, err error) {
	const decisionKey, reasonKey = "authorization.k8s.io/decision", "authorization.k8s.io/reason"
	switch {
	case decision == authorizer.DecisionAllow:
		notes.Annotate(decisionKey, "allow")
	case err == nil:
		notes.Annotate(decisionKey, "forbid")
	default:
		notes.Annotate(reasonKey, "internal error")
	}
	notes.Annotate(reasonKey, reason)
}
