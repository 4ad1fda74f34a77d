package server

import (
	"context"

	"github.com/keelson/keelson/internal/controllers/lifecycle"
)

func (s *Server) startLifecycle() {
	if len(s.config.Lifecycle) == 0 || s.config.Extension.WithoutBuiltIns {
		return
	}
	s.lifecycle = lifecycle.New(lifecycle.Config{
		Registry: s.registry, Log: s.log, RootCA: s.Credentials.Trust, Inherited: s.config.origin != nil,
	}, s.config.Lifecycle)
	s.spawn(s.lifecycle.Run)
}

// Settle returns once the lifecycle controllers have nothing left to do, or with what keeps them from doing it.
func (s *Server) Settle(ctx context.Context) error {
	if s.lifecycle == nil {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.running, cancel)()
	return s.lifecycle.Settle(ctx)
}
