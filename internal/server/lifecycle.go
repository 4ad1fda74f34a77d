package server

import (
	"context"
	"time"

	"github.com/keelson/keelson/internal/controllers/lifecycle"
	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// forkDelay lets a fork's first requests go ahead of its controllers, which begin by reading everything and seldom find work.
const forkDelay = 20 * time.Millisecond

func (s *Server) startControllers() {
	m := workqueue.NewManager(s.running, s.registry, s.log)
	system.RegisterDefinitions(m, s.catalog)
	system.RegisterFlowControl(m)
	if s.config.Standalone {
		system.RegisterPolicyStatus(m)
	}
	if !s.config.Extension.WithoutBuiltIns {
		lifecycle.Register(m, lifecycle.Config{Controllers: s.config.Lifecycle, RootCA: s.Credentials.TrustedPEM})
	}
	var delay time.Duration
	if s.config.origin != nil {
		delay = forkDelay
	}
	s.controllers = m
	s.background.Go(func() { m.Run(delay) })
}

// Settle returns once the controllers have nothing left to do, or with what keeps them from doing it.
func (s *Server) Settle(ctx context.Context) error { return s.controllers.Settle(ctx) }
