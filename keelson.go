// Package keelson runs a Kubernetes API server inside a Go program.
//
// [Start] with the zero [Options] gives a server on a free loopback port, with
// its objects in memory, its own certificate authority and RBAC on.
// [Server.Config] connects any client-go client to it as an administrator.
// A process may run many servers. They share no objects, credentials or settings.
package keelson

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/openapischema"
)

// Options configure a server. The zero value is useful.
type Options struct {
	// Addr is the address to listen on, as in "127.0.0.1:6443", "localhost:0" or ":0". Its host is an IP address,
	// localhost, or empty for every address. Port 0 picks a free one. The default is a free port on 127.0.0.1.
	Addr string

	// Listener, if set, is served in place of Addr, and of any address or port in Flags. It carries
	// plain connections, to which the server adds TLS. The server closes it, also if Start fails.
	Listener net.Listener

	// DataDir holds the objects and the server's certificates, and is made if
	// it is missing. By default they are in memory, and end with the server.
	DataDir string

	// KubernetesVersion is the release whose API is served: "1.34" to "1.37", also as in "v1.37.2" and "1.37.x", or "latest".
	// The default is $KEELSON_KUBERNETES_VERSION, else the release that DataDir was last served at, else 1.34.
	KubernetesVersion string

	// Simulate names the parts of a cluster that the server plays itself, such as "workloads", or is "all": see docs/simulation.md.
	// Any part switches on all the lifecycle controllers, also with DropIn. By default nothing is simulated.
	Simulate []string

	// PodRules say what becomes of Pods on simulated nodes. They go before those of --simulated-pod-rules.
	PodRules []PodRule

	// Flags are further settings, in the form of kube-apiserver's command line,
	// such as "--token-auth-file=tokens.csv". They override the fields above.
	Flags []string

	// DropIn starts from kube-apiserver's defaults, and not from keelson's:
	// every address, port 6443, no CA or administrator of its own, and
	// no authorization unless Flags ask for it.
	DropIn bool

	// Admission adds the program's own checks and changes to every write.
	Admission Admission

	// Authenticate, if set, is asked about each request before the server's own authenticators. It returns the
	// user, or nil to leave the request to those. An error refuses it with 401. For a TokenReview,
	// the request has only an Authorization header. It is called concurrently, and must not read the body.
	Authenticate func(r *http.Request) (user.Info, error)

	// Authorize, if set, is asked before the server's own authorizers, which decide if it has no opinion.
	// Members of system:masters may do anything, and it is not asked about them. It is called concurrently.
	Authorize func(ctx context.Context, a authorizer.Attributes) (decision authorizer.Decision, reason string, err error)

	// Resources are Go types to serve, each a [Kind]. By default there are only the built-in kinds.
	Resources []Resource

	// WithoutBuiltIns serves only Resources. Namespaces then need not exist.
	WithoutBuiltIns bool

	// Delegate makes this an extension server of the main server that it
	// connects to. That server then reviews every token and request, and its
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
	inner  *host.Host
	detach func() bool
}

// Start returns a server that is ready for requests. It runs until ctx ends or Close is called.
func Start(ctx context.Context, options Options) (*Server, error) {
	cfg, deps, err := options.translate()
	if err != nil {
		if options.Listener != nil {
			_ = options.Listener.Close() // nobody has been served
		}
		return nil, err
	}
	inner, err := host.StartFuncFrom(ctx)(ctx, cfg, deps)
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

// translate returns the settings and dependencies that the options stand for.
func (o Options) translate() (cfg config.Config, deps host.Deps, err error) {
	cfg = config.APIServerDefaults()
	if !o.DropIn {
		cfg = config.StandaloneDefaults()
		cfg.Port = 0
	}
	if o.Addr != "" && o.Listener != nil {
		return cfg, deps, errors.New("Options.Addr and Options.Listener are both set: choose one")
	}
	if o.Addr != "" {
		address, err := parseAddr(o.Addr)
		if err != nil {
			return cfg, deps, fmt.Errorf("Options.Addr is %q: it must be an IP address, localhost or nothing, then a port, such as 127.0.0.1:6443", o.Addr)
		}
		cfg.BindAddress, cfg.Port = address.Addr(), int(address.Port())
	}
	cfg.DataDir = o.DataDir
	deps.Listener, deps.Logger = o.Listener, o.Logger
	deps.Extension = controlplane.Extension{
		WithoutBuiltIns: o.WithoutBuiltIns, Admission: o.Admission.plugin(), Authenticate: o.Authenticate, Authorize: o.Authorize,
		Delegate: o.Delegate, ReadyChecks: o.ReadyChecks,
	}
	for _, kind := range o.Resources {
		versions, err := kind.declare()
		if err == nil {
			err = openapischema.DescribeGoTypes(versions)
		}
		if err != nil {
			return cfg, deps, err
		}
		deps.Extension.Kinds = append(deps.Extension.Kinds, versions)
	}
	if o.KubernetesVersion != "" {
		if cfg.Level.Release, err = level.ParseRelease(o.KubernetesVersion); err != nil {
			return cfg, deps, fmt.Errorf("Options.KubernetesVersion: %w", err)
		}
	}
	if err := cfg.Simulate(o.Simulate); err != nil {
		return cfg, deps, fmt.Errorf("Options.Simulate: %w", err)
	}
	if cfg.Simulation.PodRules, err = o.podRules(); err != nil {
		return cfg, deps, fmt.Errorf("Options.PodRules: %w", err)
	}
	if len(o.Flags) > 0 { // building the table of flags would be a noticeable part of a fork
		if err := flags.Parse(&cfg, o.Flags); err != nil {
			return cfg, deps, err
		}
	}
	cfg.Level, err = cfg.Level.OrEnvironment()
	return cfg, deps, err
}

func parseAddr(addr string) (netip.AddrPort, error) {
	if port, found := strings.CutPrefix(addr, "localhost:"); found {
		addr = "127.0.0.1:" + port
	} else if strings.HasPrefix(addr, ":") {
		addr = "0.0.0.0" + addr
	}
	return netip.ParseAddrPort(addr)
}

// URL returns the server's address, as in "https://127.0.0.1:6443".
func (s *Server) URL() string { return s.inner.URL() }

// KubernetesVersion returns the release whose API is served, as in "1.34".
func (s *Server) KubernetesVersion() string { return s.inner.ControlPlane().Level().Release().String() }

// Config returns a new configuration for client-go, without client-side throttling.
// It is an administrator's, except with Options.DropIn, where it has no credentials.
func (s *Server) Config() *rest.Config {
	credentials := s.inner.Credentials()
	config := &rest.Config{Host: s.URL(), QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: credentials.TrustedPEM, ServerName: credentials.ServerName}}
	if admin := credentials.Admin; admin != nil {
		config.CertData, config.KeyData = admin.CertPEM, admin.KeyPEM
	}
	return config
}

// WriteKubeconfig writes Config as a file for kubectl and helm, which only its owner can read.
// It replaces any file at path.
func (s *Server) WriteKubeconfig(path string) error { return s.inner.WriteKubeconfig(path) }

// Done returns a channel that is closed once the server has stopped: after Close, the end of
// Start's context, or the failure of its listener, which stops the server as Close would.
func (s *Server) Done() <-chan struct{} { return s.inner.Done() }

// Err returns nil while the server runs. Once Done is closed, it returns why the listener
// failed or what went wrong in closing, as Close does, or nil after a clean stop.
func (s *Server) Err() error { return s.inner.Err() }

// Close finishes the requests in progress, ends the watches and releases the
// port and the data directory. It may be called again, and then waits for the first call.
func (s *Server) Close() error {
	s.detach()
	return s.inner.Close()
}
