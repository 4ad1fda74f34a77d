// Package keelson runs a Kubernetes API server inside a Go program.
//
// [Start] with the zero [Options] gives a server on a free loopback port, with
// its objects in memory, its own certificate authority and RBAC on.
// [Server.Config] connects any client-go client to it as an administrator.
// Servers share no state, so a process may run many.
package keelson

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/server"
)

// Options configure a server. The zero value is useful.
type Options struct {
	// Addr is the IP address and port to listen on. The default is a free port on 127.0.0.1.
	Addr string

	// DataDir holds the objects and the server's certificates, and is made if
	// it is missing. By default they are in memory, and end with the server.
	DataDir string

	// Flags are further settings, in the form of kube-apiserver's command line,
	// such as "--token-auth-file=tokens.csv". They override the fields above.
	Flags []string

	// DropIn starts from kube-apiserver's defaults, and not from keelson's:
	// every address, port 6443, no authority or administrator of its own, and
	// no authorization unless Flags ask for it.
	DropIn bool

	// Admission adds the program's own checks and changes to every write.
	Admission Admission

	// Resources are Go types to serve, each a [Kind]. By default there are only the built-in kinds.
	Resources []Resource

	// WithoutBuiltIns serves only Resources. Namespaces then need not exist.
	WithoutBuiltIns bool

	// Delegate makes this an extension server of the main server that it
	// connects to. That server then judges every token and request, and its
	// aggregator is trusted. By default this server decides for itself.
	Delegate *rest.Config

	// OnStart, if set, runs once the server answers requests, before Start returns. Its error stops the start.
	OnStart func(ctx context.Context, s *Server) error

	// ReadyChecks are further checks of /readyz, by name. By default there are none.
	ReadyChecks map[string]func(ctx context.Context) error

	// Logger gets the server's log. The default discards it.
	Logger *slog.Logger
}

// A Server is a running API server.
type Server struct {
	inner  *server.Server
	detach func() bool
}

// Start returns a server that is ready for requests. It runs until ctx ends or Close is called.
func Start(ctx context.Context, options Options) (*Server, error) {
	config, err := options.config()
	if err != nil {
		return nil, err
	}
	inner, err := server.Start(ctx, config)
	if err != nil {
		return nil, err
	}
	// Close returns the error again, to a caller who wants it.
	s := &Server{inner, context.AfterFunc(ctx, func() { _ = inner.Close() })}
	if options.OnStart != nil {
		if err := options.OnStart(ctx, s); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

func (o Options) config() (server.Config, error) {
	config := server.APIServerDefaults()
	if !o.DropIn {
		config = server.StandaloneDefaults()
		config.Port = 0
	}
	if o.Addr != "" {
		address, err := netip.ParseAddrPort(o.Addr)
		if err != nil {
			return config, fmt.Errorf("Options.Addr is %q: it must be an IP address and a port, such as 127.0.0.1:6443", o.Addr)
		}
		config.BindAddress, config.Port = address.Addr(), int(address.Port())
	}
	if o.Logger != nil {
		config.Logger = o.Logger
	}
	config.DataDir = o.DataDir
	config.Extension = server.Extension{WithoutBuiltIns: o.WithoutBuiltIns, Delegate: o.Delegate, ReadyChecks: o.ReadyChecks}
	for _, resource := range o.Resources {
		versions, err := resource.declare()
		if err != nil {
			return config, err
		}
		config.Extension.Kinds = append(config.Extension.Kinds, versions)
	}
	config.Admission.Own = o.Admission.plugin()
	return config, flags.Parse(&config, o.Flags)
}

// URL returns the server's address, as in "https://127.0.0.1:6443".
func (s *Server) URL() string { return s.inner.URL() }

// Config returns a new configuration for client-go, without client-side throttling.
// It is an administrator's, except with Options.DropIn, where it has no credentials.
func (s *Server) Config() *rest.Config {
	credentials := s.inner.Credentials
	config := &rest.Config{Host: s.URL(), QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: credentials.TrustedPEM}}
	if admin := credentials.Admin; admin != nil {
		config.CertData, config.KeyData = admin.CertPEM, admin.KeyPEM
	}
	return config
}

// WriteKubeconfig writes Config as a file for kubectl and helm, which only its owner can read.
// It replaces any file at path.
func (s *Server) WriteKubeconfig(path string) error { return s.inner.WriteKubeconfig(path) }

// Close finishes the requests in progress, ends the watches and releases the
// port and the data directory. It may be called again, and then waits for the first call.
func (s *Server) Close() error {
	s.detach()
	return s.inner.Close()
}
