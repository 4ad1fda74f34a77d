package server

import (
	"strings"

	"github.com/keelson/keelson/internal/streams"
	"github.com/keelson/keelson/internal/webhook"
)

// openGateway gives the core kinds their way to kubelets, pods and Services.
func (s *Server) openGateway() (err error) {
	s.config.Kinds.Core.Gateway, err = streams.New(s.config.Kubelet, s.config.Dialer)
	return err
}

// resolver finds the Services of webhooks and extension servers.
func (s *Server) resolver() *webhook.Resolver {
	return &webhook.Resolver{
		Registry: s.registry, Dialer: s.config.Dialer, ToEndpoints: s.config.RouteToEndpoints,
		Self: strings.TrimPrefix(s.URL(), "https://"),
	}
}
