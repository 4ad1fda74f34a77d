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

	"github.com/keelson/keelson/internal/authz"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/rest"
)

// lateAnswer is how long past its deadline a request may take to say that it timed out.
const lateAnswer = time.Second

// serveHTTP takes a request through the filters, in their order, and on to the handler.
func (s *Server) serveHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	s.inFlight.Add(1)
	defer s.inFlight.Add(-1)
	defer s.contain(httpRequest)

	header := w.Header()
	header["Audit-Id"] = []string{cmp.Or(httpRequest.Header.Get("Audit-Id"), string(uuid.NewUUID()))}
	header["Cache-Control"] = []string{"no-cache, private"}
	r, err := request.Parse(httpRequest)
	if err != nil {
		http.Error(w, fmt.Sprintf("Internal Server Error: %q: failed to create RequestInfo: %v", httpRequest.RequestURI, err),
			http.StatusInternalServerError)
		return
	}
	ctx, cancel, err := s.lifetime(r)
	if err != nil {
		rest.SendError(w, r, err)
		return
	}
	defer cancel()
	r.Request = r.WithContext(ctx)
	if !r.LongRunning() {
		defer request.Interrupt(ctx, http.NewResponseController(w).SetWriteDeadline, lateAnswer)()
	}
	if err := s.filter(w, r); err != nil {
		rest.SendError(w, r, err)
	}
}

func (s *Server) filter(w http.ResponseWriter, r *request.Request) (err error) {
	if r.User, err = s.authenticator.Authenticate(r); err != nil {
		s.log.Debug("a request is not authenticated", "path", r.URL.Path, "error", err)
		return apierrors.NewUnauthorized("Unauthorized")
	}
	if err := authz.Require(r.Context(), s.authorizer, r); err != nil {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		return err
	}
	if err := s.synchronize(r); err != nil {
		return err
	}
	return s.handler(w, r)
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
