// Package host puts a control plane on the network. It owns the listener, TLS and the server's certificates.
package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/controlplane/background"
	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Deps are what a host is given besides its settings. The zero value is useful.
type Deps struct {
	controlplane.Environment
	// Listener, if set, takes the place of the settings' address and port. The host closes it.
	Listener net.Listener
	// Template, if set, is forked to be the store. See NewTemplate.
	Template *mvcc.Store
	// Tenants, if set, is called before the first request, and returns further control planes to serve.
	Tenants func(Site) Tenants
}

// A Host is a running API server.
type Host struct {
	config       config.Config
	endpoint     endpoint
	certificates *certificates
	kubeconfig   *keptKubeconfig
	plane        *controlplane.ControlPlane
	tenants      Tenants
	server       *http.Server
	inFlight     *atomic.Int64
	tasks        *background.Group

	stopping sync.Once
	// done is closed once the host has stopped, and err is set before that.
	done chan struct{}
	err  error
}

// Start returns a host that is ready for requests. ctx bounds only the start.
func Start(ctx context.Context, cfg config.Config, deps Deps) (*Host, error) {
	return start(ctx, cfg, deps, nil)
}

// start is Start for a fork of origin, unless that is nil.
func start(ctx context.Context, cfg config.Config, deps Deps, origin *Host) (_ *Host, err error) {
	env := deps.WithDefaults()
	listener, at, err := listen(ctx, &cfg, deps.Listener)
	if err != nil {
		return nil, err
	}
	tasks := background.NewGroup(ctx)
	defer func() {
		if err != nil {
			_ = listener.Close() // nobody has been served
			tasks.Stop()
			tasks.Wait()
		}
	}()
	files := configfile.Watcher{Spawn: tasks.Go, Log: env.Logger}

	// The store comes before the credentials, because its lock guards the whole data directory.
	storage, err := controlplane.OpenStorage(ctx, &cfg, env, deps.Template)
	if err != nil {
		return nil, err
	}
	var certs *certificates
	var originPlane *controlplane.ControlPlane
	if origin != nil {
		certs, originPlane = origin.certificates, origin.plane
	} else if certs, err = loadCertificates(&cfg, at, files); err != nil {
		return nil, errors.Join(err, storage.Close())
	}
	kubeconfig := &keptKubeconfig{certificates: certs, url: "https://" + at.local().String(), log: env.Logger}
	connection := func() request.Connection {
		return certs.credentials().connection("https://" + controlplane.ExternalAddress(&cfg, at.advertised))
	}
	plane, err := controlplane.New(ctx, cfg, controlplane.Deps{
		Environment: env, Storage: storage, Origin: originPlane,
		Advertised: at.advertised, Local: at.local(), Authority: certs.authority, Rotated: kubeconfig.rewrite, Connection: connection,
	})
	if err != nil {
		return nil, err
	}
	security, err := tlsConfig(&cfg, plane.Level(), certs.serving, plane.ClientCAs, deps.Tenants != nil, files)
	if err != nil {
		return nil, errors.Join(err, plane.Close())
	}
	var tenants Tenants = noTenants{}
	if deps.Tenants != nil {
		tenants = deps.Tenants(Site{Plane: plane, Environment: env, Connection: connection, advertised: at.advertised})
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !tenants.Serve(w, r) {
			plane.ServeHTTP(w, r)
		}
	})
	inFlight := &atomic.Int64{}
	h := &Host{
		config: cfg, endpoint: at, certificates: certs, kubeconfig: kubeconfig, plane: plane, tenants: tenants, inFlight: inFlight, tasks: tasks, done: make(chan struct{}),
		server: newHTTPServer(cfg.HTTP, security, counted(handler, inFlight), env.Logger),
	}
	tasks.Go(func(context.Context) {
		defer listener.Close() // which ServeTLS leaves open if it fails before it serves
		err := h.server.ServeTLS(corkableListener{listener}, "", "")
		if !errors.Is(err, http.ErrServerClosed) {
			go h.stop(fmt.Errorf("the listener failed: %w", err))
		}
	})
	return h, nil
}

// ControlPlane returns what the host serves.
func (h *Host) ControlPlane() *controlplane.ControlPlane { return h.plane }

// Credentials returns what a client needs to reach the server now.
func (h *Host) Credentials() *Credentials { return h.certificates.credentials() }

// URL returns where a client on this machine finds the server.
func (h *Host) URL() string { return "https://" + h.endpoint.local().String() }

// Done returns a channel that is closed once the host has stopped, because of Close or because its listener failed.
func (h *Host) Done() <-chan struct{} { return h.done }

// Err returns nil until Done is closed, and then what Close returns.
func (h *Host) Err() error {
	select {
	case <-h.done:
		return h.err
	default:
		return nil
	}
}

// Close stops being ready, waits out the shutdown delay, finishes the requests in progress,
// ends the watches and closes the store. Later calls wait for the first, and return what it did.
func (h *Host) Close() error {
	h.stop(nil)
	return h.err
}

// stop shuts the host down. cause is nil unless the listener has failed.
func (h *Host) stop(cause error) {
	h.stopping.Do(func() {
		h.plane.Withdraw()
		if cause == nil {
			time.Sleep(h.config.ShutdownDelay)
		}
		h.plane.Stop()
		h.tenants.Stop()
		h.drain()
		h.tasks.Stop()
		h.tasks.Wait()
		h.err = errors.Join(cause, h.tenants.Close(), h.plane.Close())
		close(h.done)
	})
}
