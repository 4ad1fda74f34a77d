package hosting

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/testmode"
)

// forTests returns the options of a host for tests. Its clusters are only in memory, so none may sleep,
// and a request that a fault holds must not keep others from a seat.
func (o Options) forTests() Options {
	o.SleepAfter, o.MaxAwake, o.MaxSeats = math.MaxInt64, math.MaxInt, 10_000
	// A wait for quiet is a request to the host's own API.
	o.Server.Flags = append([]string{"--storage-backend=memory", "--request-timeout=10m"}, o.Server.Flags...)
	return o
}

// A testCluster is what a tenant has more in a host for tests.
type testCluster struct {
	*testmode.Controls
	log keptLog

	mu sync.Mutex
	// endOutage is nil unless there is one.
	endOutage func()
}

// testConfig returns the settings of a test's cluster.
func testConfig(spec ClusterSpec) (cfg config.Config, err error) {
	cfg = config.StandaloneDefaults()
	if cfg.Level.Release, err = level.ParseRelease(spec.KubernetesVersion); err != nil {
		return cfg, err
	}
	if err := cfg.Simulate(spec.Simulate); err != nil || len(spec.Flags) == 0 {
		return cfg, err
	}
	if err := flags.Parse(&cfg, spec.Flags); err != nil {
		return cfg, err
	}
	if cfg.Backend() != config.MemoryStore || cfg.DataDir != "" || len(cfg.Etcd.Servers) > 0 {
		return cfg, errors.New("they choose a store, but a test's is always in memory")
	}
	return cfg, nil
}

// validateForTests checks what differs between a host for tests and any other.
func (f *fleet) validateForTests(c, old *Cluster) (errs field.ErrorList) {
	spec, at := c.Spec, field.NewPath("spec")
	if !f.options.ForTests {
		if len(spec.Flags) > 0 {
			errs = append(errs, field.Forbidden(at.Child("flags"), "only a host that was started with --for-tests takes them"))
		}
		if spec.Clock != nil {
			errs = append(errs, field.Forbidden(at.Child("clock"), "only a host that was started with --for-tests takes one"))
		}
		return errs
	}
	if old != nil {
		spec.TTL = old.Spec.TTL
		if !reflect.DeepEqual(spec, old.Spec) {
			errs = append(errs, field.Forbidden(at, "only ttl can change, since a restart would lose a test's objects"))
		}
		return errs
	}
	if spec.FromBackup {
		errs = append(errs, field.Forbidden(at.Child("fromBackup"), "a host for tests restores no backups"))
	}
	if spec.Limits != (Limits{}) {
		errs = append(errs, field.Forbidden(at.Child("limits"), "a host for tests has none"))
	}
	if _, err := testConfig(spec); err != nil && len(spec.Flags) > 0 {
		errs = append(errs, field.Invalid(at.Child("flags"), spec.Flags, err.Error()))
	}
	if origin, _ := f.find(spec.From); origin != nil {
		from := origin.Spec
		if spec.KubernetesVersion != from.KubernetesVersion || !slices.Equal(spec.Simulate, from.Simulate) || !slices.Equal(spec.Flags, from.Flags) {
			errs = append(errs, field.Forbidden(at, "a test's fork has its origin's kubernetesVersion, simulate and flags"))
		}
	}
	return errs
}

// openForTest makes a cluster in memory. Nothing is left to open it from again.
func (t *tenant) openForTest(ctx context.Context, c *Cluster) (plane *host.Tenant, err error) {
	f := t.fleet
	if c.exists() {
		return nil, errors.New("its objects were in memory, and are lost")
	}
	t.test = &testCluster{Controls: &testmode.Controls{}}
	var origin *tenant
	if c.Spec.From != "" {
		if origin, err = f.acquire(ctx, c.Spec.From); err == nil {
			defer origin.leave()
		}
		if err != nil || origin.cluster.UID != c.Spec.FromUID {
			return nil, hopelessError{fmt.Errorf("the cluster %q was gone before it could be forked", c.Spec.From)}
		}
		t.test.Controls = origin.test.Fork()
	}
	if c.Spec.Clock != nil {
		t.test.SetClock(stoppedClock(c.Spec.Clock.Time))
	}
	cfg, err := testConfig(c.Spec)
	if err != nil {
		return nil, hopelessError{err}
	}
	cfg.Authentication.ServiceAccounts.JWKSURI = cmp.Or(cfg.Authentication.ServiceAccounts.JWKSURI, f.site.Connection().Server+Prefix+c.Name+"/openid/v1/jwks")
	env := controlplane.Environment{Logger: slog.New(slog.NewTextHandler(&t.test.log, nil)), Dialer: f.options.Dialer}
	t.test.Hook(&cfg, &env)
	env = env.WithDefaults()
	switch {
	case origin != nil:
		plane, err = f.site.ForkInMemory(ctx, Prefix+c.Name, cfg, env, origin.plane)
	case len(c.Spec.Flags) > 0 || c.Spec.Clock != nil:
		plane, err = f.site.OpenInMemory(ctx, Prefix+c.Name, cfg, env, nil)
	default:
		template, errTemplate := f.templates.Of(cfg.Level.Release)
		if errTemplate != nil {
			return nil, errTemplate
		}
		plane, err = f.site.OpenInMemory(ctx, Prefix+c.Name, cfg, env, template)
	}
	if err != nil {
		return nil, hopelessError{err}
	}
	t.test.Attach(plane.ControlPlane, plane.Authority.Current().CA)
	if origin == nil {
		if err := t.test.Settle(ctx); err != nil {
			return nil, hopelessError{errors.Join(err, plane.Close())}
		}
	}
	return plane, nil
}

// A stoppedClock moves only by being replaced.
type stoppedClock time.Time

func (c stoppedClock) Now() time.Time                  { return time.Time(c) }
func (c stoppedClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// A keptLog has the first mebibyte of a cluster's log.
type keptLog struct {
	mu   sync.Mutex
	text []byte
}

func (l *keptLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.text) < 1<<20 {
		l.text = append(l.text, line...)
	}
	return len(line), nil
}

func (l *keptLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.text)
}

// adminConfig returns a client of the tenant that needs no connection.
func (t *tenant) adminConfig() (*rest.Config, error) {
	admin, err := t.plane.Authority.Current().CA.IssueClient("admin", user.SystemPrivilegedGroup)
	if err != nil {
		return nil, err
	}
	return &rest.Config{Host: "https://localhost", Transport: directTransport{t.plane, admin.TLS.Leaf}}, nil
}

// A directTransport calls a handler, as a client with a certificate. It cannot stream.
type directTransport struct {
	handler http.Handler
	client  *x509.Certificate
}

func (d directTransport) RoundTrip(r *http.Request) (_ *http.Response, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the request was broken off") // and any other panic has been logged
		}
	}()
	r = r.Clone(r.Context())
	r.TLS, r.RemoteAddr, r.RequestURI = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{d.client}}, "127.0.0.1:0", r.URL.RequestURI()
	if r.Body == nil {
		r.Body = http.NoBody
	}
	w := &keptResponse{header: http.Header{}, code: http.StatusOK}
	d.handler.ServeHTTP(w, r)
	return &http.Response{StatusCode: w.code, Status: http.StatusText(w.code), Header: w.header, Body: io.NopCloser(w)}, nil
}

type keptResponse struct {
	bytes.Buffer
	header http.Header
	code   int
}

func (w *keptResponse) Header() http.Header  { return w.header }
func (w *keptResponse) WriteHeader(code int) { w.code = code }
