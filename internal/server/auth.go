package server

import (
	"context"
	"net"
	"path/filepath"
	"slices"
	"strconv"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/keelson/keelson/internal/apis/rbac"
	"github.com/keelson/keelson/internal/auth/authn"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/auth/serviceaccount"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/registry"
)

// offerAuth tells the kinds where the authenticator and authorizer will be: both need the registry, which needs the kinds.
func (s *Server) offerAuth() {
	kinds := &s.config.Kinds
	kinds.Authenticator = func() *authn.Authenticator { return s.authenticator }
	kinds.Authorizer = func() *authz.Chain { return s.authorizer }
	kinds.Core.Tokens = func() *serviceaccount.Tokens { return s.authenticator.Accounts }
}

func (s *Server) assembleAuth() (err error) {
	who, what := s.config.Authentication, s.config.Authorization
	if what.File == "" && slices.Contains(what.Modes, "AlwaysAllow") {
		who.Anonymous = false // or anyone could do anything
	}
	if s.config.DataDir != "" {
		who.ServiceAccounts.OwnKeyFile = filepath.Join(s.config.DataDir, "pki", "sa.key")
	}
	if s.authenticator, err = authn.New(s.running, who, s.registry, s.files()); err != nil {
		return err
	}
	s.authorizer, err = authz.New(what, s.registry, s.files())
	return err
}

func (s *Server) files() configfile.Watcher { return configfile.Watcher{Spawn: s.spawn, Log: s.log} }

// hasPolicy reports whether the store has roles from an earlier run.
func (s *Server) hasPolicy() bool {
	return s.store.Count(registry.For[*rbacv1.ClusterRole](s.registry).Resource().Storage.Collection) > 0
}

func (s *Server) restorePolicy(ctx context.Context) {
	if err := rbac.Restore(ctx, s.registry); err != nil && ctx.Err() == nil {
		s.log.Error("cannot restore the bootstrap roles and bindings", "error", err)
	}
}

func (s *Server) trackLegacyTokens(ctx context.Context) {
	serviceaccount.KeepTrackingRecord(ctx, s.registry, func(err error) {
		s.log.Warn("cannot keep the record of legacy token tracking", "error", err)
	})
}

// externalAddress returns the host and port by which those outside the cluster know the server.
func (s *Server) externalAddress() string {
	host := s.config.ExternalHostname
	if host == "" {
		return s.advertised().String()
	}
	if _, _, err := net.SplitHostPort(host); err == nil {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(int(s.port())))
}
