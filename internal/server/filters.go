package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/http/rest"
	"github.com/keelson/keelson/internal/request"
)

// lateAnswer is how long past its deadline a request may take to say that it timed out.
const lateAnswer = time.Second

// serveHTTP takes a request through the filters, in their order, and on to the handler.
func (s *Server) serveHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	if httpRequest.Method == http.MethodGet {
		reserveStack[[4 << 10]byte](nil)
	} else {
		reserveStack[[10 << 10]byte](nil)
	}
	s.inFlight.Add(1)
	defer s.inFlight.Add(-1)
	defer s.contain(httpRequest)

	header := w.Header()
	header["Audit-Id"] = []string{cmp.Or(httpRequest.Header.Get("Audit-Id"), string(uuid.NewUUID()))}
	header["Cache-Control"] = []string{"no-cache, private"}
	if s.config.HTTP.setHeaders(header, httpRequest) {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	r, err := request.Parse(httpRequest)
	if err != nil {
		http.Error(w, fmt.Sprintf("Internal Server Error: %q: failed to create RequestInfo: %v", httpRequest.RequestURI, err),
			http.StatusInternalServerError)
		return
	}
	ctx, cancel, err := s.lifetime(r)
	if err != nil {
		trail := s.auditor.Begin(r, header.Get("Audit-Id"))
		rest.SendError(w, r, err)
		trail.Started(http.StatusBadRequest)
		return
	}
	defer cancel()
	r.Request = r.WithContext(ctx)
	if !r.LongRunning() {
		defer request.Interrupt(ctx, http.NewResponseController(w).SetWriteDeadline, lateAnswer)()
	}
	s.observed(&answer{ResponseWriter: w, conn: corkableOf(r)}, r)
}

// reserveStack gives a request its deep stack in one step, while there is little to copy.
// Growing by doubling would cost a twentieth of the request. The frame is never used.
//
//go:noinline
func reserveStack[Frame [4 << 10]byte | [10 << 10]byte](use func(Frame)) {
	if use != nil {
		var frame Frame
		use(frame)
	}
}

// audited authenticates a request, and records it and its outcome.
func (s *Server) audited(w *answer, r *request.Request) {
	who, err := s.authenticator.Authenticate(r)
	r.User = who
	if answered := s.config.TestHooks.Answered; answered != nil {
		w.report = func(code int) { answered(r, code) }
	}
	trail := s.auditor.Begin(r, w.Header().Get("Audit-Id"))
	if err != nil {
		s.log.Debug("a request is not authenticated", "path", r.URL.Path, "error", err)
		rest.SendError(w, r, apierrors.NewUnauthorized("Unauthorized"))
		trail.Started(w.code)
		return
	}
	if r.LongRunning() {
		w.streaming = trail
	}
	defer func() {
		if cause := recover(); cause != nil {
			trail.Panicked(cause)
			panic(cause)
		}
		trail.Completed(cmp.Or(w.code, http.StatusOK))
	}()
	if err = trail.Received(); err == nil {
		err = s.filter(w, r)
	}
	if err != nil {
		rest.SendError(w, r, err)
	}
}

// filter takes an authenticated request the rest of the way.
func (s *Server) filter(w *answer, r *request.Request) error {
	if err := authz.Impersonate(s.authorizer, r); err != nil {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		return err
	}
	ticket, err := s.flow.Acquire(w.Header(), r)
	w.span.Seated(&ticket, err)
	if err != nil {
		w.Header().Set("Retry-After", "1")
		http.Error(w, "Too many requests, please try again later.", http.StatusTooManyRequests)
		return nil
	}
	defer ticket.Release()
	if err := s.authorize(r); err != nil {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		return err
	}
	if err := s.synchronize(r); err != nil {
		return err
	}
	return s.handler(w, r)
}

// authorize is authz.Require, with the decision noted for the audit.
func (s *Server) authorize(r *request.Request) error {
	if r.Exchanged == nil {
		return authz.Require(r.Context(), s.authorizer, r)
	}
	return authz.Require(r.Context(), authorizer.AuthorizerFunc(func(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		const decisionKey, reasonKey = "authorization.k8s.io/decision", "authorization.k8s.io/reason"
		decision, reason, err := s.authorizer.Authorize(ctx, a)
		switch {
		case decision == authorizer.DecisionAllow:
			r.Notes.Annotate(decisionKey, "allow")
		case err == nil:
			r.Notes.Annotate(decisionKey, "forbid")
		default:
			r.Notes.Annotate(reasonKey, "internal error")
		}
		r.Notes.Annotate(reasonKey, reason)
		return decision, reason, err
	}), r)
}

// lifetime returns a context that ends at the request's deadline, or with the server if it has none.
func (s *Server) lifetime(r *request.Request) (context.Context, context.CancelFunc, error) {
	if r.LongRunning() {
		ctx, cancel := context.WithCancel(r.Context())
		detach := context.AfterFunc(s.running, cancel)
		return ctx, func() { detach(); cancel() }, nil
	}
	timeout := s.config.RequestTimeout
	if text := r.Query.Get("timeout"); text != "" {
		asked, err := time.ParseDuration(text)
		if err != nil {
			return nil, nil, apierrors.NewBadRequest("invalid timeout specified in the request URL - " + err.Error())
		}
		if asked > 0 {
			timeout = min(timeout, asked)
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	return ctx, cancel, nil
}

// contain logs a panic and breaks off its request, and no other.
func (s *Server) contain(r *http.Request) {
	cause := recover()
	if cause == nil {
		return
	}
	if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
		s.log.Error("a request panicked", "method", r.Method, "path", r.URL.Path, "cause", cause, "stack", string(debug.Stack()))
	}
	panic(http.ErrAbortHandler)
}
