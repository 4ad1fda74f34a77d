package server

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// TestHooks let a test into a server. Either may be nil.
type TestHooks struct {
	// Intercept gets each authorized request, and hands it on to next or does not.
	Intercept func(w http.ResponseWriter, r *request.Request, next request.Handler) error
	// Answered is told a request's status before its client is.
	Answered func(r *request.Request, code int)
}

// Fork starts an independent server that begins with this one's objects, certificates and signing keys.
// This one must be standalone and on the memory store, and may be closed. config must describe the same API.
func (s *Server) Fork(ctx context.Context, config Config) (*Server, error) {
	if !s.config.Standalone {
		return nil, errors.New("only a standalone server can be forked")
	}
	config.origin, config.Template = s, s.store
	return Start(ctx, config)
}

// Store returns the server's store.
func (s *Server) Store() *mvcc.Store { return s.store }

func (s *Server) inheritCredentials(origin *Server) {
	s.Credentials = origin.Credentials
	s.serving.Store(origin.serving.Load())
	who := &s.config.Authentication
	who.ClientCAs = append(slices.Clip(who.ClientCAs), s.Credentials.CA.TLS.Leaf)
}

// adapt fits an assembled server to its origin and its probes, if it has any.
func (s *Server) adapt(context.Context) error {
	if origin := s.config.origin; origin != nil {
		s.catalog.Inherit(origin.catalog)
		s.authenticator.Accounts.Inherit(origin.authenticator.Accounts)
	}
	if intercept, next := s.config.TestHooks.Intercept, s.handler; intercept != nil {
		s.handler = func(w http.ResponseWriter, r *request.Request) error { return intercept(w, r, next) }
	}
	return nil
}
