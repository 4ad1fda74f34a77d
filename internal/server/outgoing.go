package server

import (
	"strings"

	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/http/nodeproxy"
)

// openGateway gives the core kinds their way to kubelets, pods and Services.
func (s *Server) openGateway() (err error) {
	s.config.Kinds.Core.Gateway, err = nodeproxy.New(s.config.Kubelet, s.config.Dialer)
	return err
}

// resolver finds the Services of webhooks and extension servers.
func (s *Server) resolver() *egress.Resolver {
	return &egress.Resolver{
		Registry: s.registry, Dialer: s.config.Dialer, ToEndpoints: s.config.RouteToEndpoints,
		Self: strings.TrimPrefix(s.URL(), "https://"),
	}
}
