package hosting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controllers/lifecycle"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/panics"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/bolt"
)

const (
	reportEvery = time.Minute
	// reopenAfter keeps a cluster that cannot be opened, or has panicked, from taking the host's time.
	reopenAfter = time.Second
	// drainTimeout is how long a cluster that must stop waits for its requests, and closeTimeout how long the host waits for it.
	drainTimeout, closeTimeout = 5 * time.Second, 15 * time.Second
	// For each seat, so many requests may wait for one, and so many watches and streams be open.
	waitingPerSeat, streamsPerSeat = 10, 100
)

// A tenant is a cluster while it is awake. One goroutine, run, opens it, waits until it is retired, and closes it.
type tenant struct {
	fleet *fleet
	// cluster is the object that it was opened for, and entry the latest that is known to ask for the same.
	cluster *Cluster
	entry   atomic.Pointer[resource.Entry]

	// plane or err is set before opened is closed. gone is closed once the directory is, and the name is free.
	opened, gone chan struct{}
	plane        *host.Tenant
	err          error
	// test is set with them, in a host for tests.
	test *testCluster
	// retired ends when it is to take no more requests. Its cause is a panic, or context.Canceled.
	retired context.Context
	end     context.CancelCauseFunc

	seats            chan struct{}
	waiting, streams atomic.Int64

	mu  sync.Mutex
	use usage
	// drained, if it is set, is closed when the last user leaves.
	drained chan struct{}
}

type usage struct {
	users    int
	last     time.Time
	retiring bool
}

func newTenant(f *fleet, c *Cluster, entry *resource.Entry) *tenant {
	t := &tenant{
		fleet: f, cluster: c, opened: make(chan struct{}), gone: make(chan struct{}),
		seats: make(chan struct{}, lower(c.Spec.Limits.Seats, f.options.MaxSeats)), use: usage{last: time.Now()},
	}
	t.entry.Store(entry)
	t.retired, t.end = context.WithCancelCause(context.Background())
	return t
}

// lower returns a cluster's own limit, unless that is unset or above the host's.
func lower(own, hosts int64) int64 { return min(cmp.Or(own, hosts), hosts) }

// enter reports false if the tenant is retiring. Otherwise the caller must leave.
func (t *tenant) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.use.retiring {
		t.use.users++
	}
	return !t.use.retiring
}

func (t *tenant) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.use.users, t.use.last = t.use.users-1, time.Now()
	if t.use.users == 0 && t.drained != nil {
		close(t.drained)
	}
}

func (t *tenant) usage() usage {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.use
}

// retire has the tenant closed. cause is nil unless it has panicked.
func (t *tenant) retire(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.use.retiring = true
	t.end(cause)
}

// serve passes a request on within the cluster's seats. Its own flow control would not do: its administrators can change that.
func (t *tenant) serve(w http.ResponseWriter, r *http.Request) error {
	tooMany := func(what string) error {
		return apierrors.NewTooManyRequests("the cluster has as many "+what+" as its host allows", 1)
	}
	seats := int64(cap(t.seats))
	if parsed, err := request.Parse(r); err == nil && parsed.LongRunning() {
		defer t.streams.Add(-1)
		if t.streams.Add(1) > seats*streamsPerSeat {
			return tooMany("watches and streams")
		}
		t.plane.ServeHTTP(w, r)
		return nil
	}
	select {
	case t.seats <- struct{}{}:
	default:
		if !t.awaitSeat(r.Context(), seats*waitingPerSeat) {
			return tooMany("requests")
		}
	}
	defer func() { <-t.seats }()
	t.plane.ServeHTTP(w, r)
	return nil
}

func (t *tenant) awaitSeat(ctx context.Context, room int64) bool {
	defer t.waiting.Add(-1)
	if t.waiting.Add(1) > room {
		return false
	}
	select {
	case t.seats <- struct{}{}:
		return true
	case <-ctx.Done():
	case <-t.retired.Done():
	case <-time.After(15 * time.Second):
	}
	return false
}

func (t *tenant) run() {
	f, name := t.fleet, t.cluster.Name
	ctx := panics.WithHandler(t.retired, func(cause error) {
		f.log.Error("a cluster has panicked, and is restarted", "cluster", name, "error", cause)
		t.retire(cause)
	})
	failure := errors.New("it has panicked")
	func() {
		defer panics.Contain(ctx)
		t.plane, failure = t.open(context.WithoutCancel(ctx))
	}()
	// An error of the API's says that the cluster is being deleted, or waits for its origin or its backup.
	broken := failure != nil && !errors.As(failure, new(apierrors.APIStatus))
	if broken {
		t.err = apierrors.NewServiceUnavailable(fmt.Sprintf("the cluster %q cannot be opened: see its status", name))
		if f.options.ForTests {
			t.err = apierrors.NewServiceUnavailable(fmt.Sprintf("the cluster %q cannot be opened: %v", name, failure))
		}
		t.reportFailure(failure)
	} else {
		t.err = failure
	}
	close(t.opened)

	if failure == nil {
		t.stayAwake()
		t.close(ctx)
	}
	if cause := context.Cause(t.retired); broken || cause != nil && !errors.Is(cause, context.Canceled) {
		select {
		case <-time.After(reopenAfter):
		case <-f.tasks.Context().Done():
		}
	}
	t.retire(nil)
	f.mu.Lock()
	delete(f.awake, name)
	f.mu.Unlock()
	close(t.gone)
}

func (t *tenant) open(ctx context.Context) (*host.Tenant, error) {
	f := t.fleet
	// Now that the tenant is in the fleet, a deletion waits for it. One that came before must be seen here.
	c, _ := f.find(t.cluster.Name)
	if c == nil || c.UID != t.cluster.UID {
		return nil, errNotFound(t.cluster.Name)
	}
	if f.options.ForTests {
		return t.openForTest(ctx, c)
	}
	if err := f.fill(ctx, c); err != nil {
		return nil, err
	}
	cfg, spec := config.StandaloneDefaults(), t.cluster.Spec
	cfg.DataDir, cfg.Profiling = f.directory(c), false
	cfg.Lifecycle = append(cfg.Lifecycle, lifecycle.Issuers()...)
	cfg.QuotaBytes, cfg.QuotaObjects = int(lower(spec.Limits.bytes(), f.options.MaxBytes)), int(lower(spec.Limits.Objects, f.options.MaxObjects))
	cfg.Authentication.ServiceAccounts.JWKSURI = f.site.Connection().Server + Prefix + c.Name + "/openid/v1/jwks"
	var err error
	if cfg.Level.Release, err = level.ParseRelease(spec.KubernetesVersion); err != nil {
		return nil, err
	}
	if err := cfg.Simulate(spec.Simulate); err != nil {
		return nil, err
	}
	env := controlplane.Environment{
		Logger: f.log.With("cluster", c.Name), Now: time.Now, Dialer: f.options.Egress.Restrict(f.options.Dialer),
		Budget: f.site.Environment.Budget, Shared: f.shared,
	}
	if f.options.Adjust != nil {
		if err := f.options.Adjust(c, &cfg, &env); err != nil {
			return nil, err
		}
	}
	return f.site.OpenTenant(ctx, Prefix+c.Name, cfg, env)
}

// A hopelessError says that a cluster can never be made.
type hopelessError struct{ error }

// fill gives a new cluster its origin's objects, unless it has a database already.
func (f *fleet) fill(ctx context.Context, c *Cluster) error {
	_, err := os.Stat(filepath.Join(f.directory(c), bolt.FileName))
	switch {
	case !errors.Is(err, os.ErrNotExist):
		return err
	case c.exists():
		return errors.New("its database is missing from the host's data directory")
	case c.Spec.FromBackup:
		return apierrors.NewServiceUnavailable(fmt.Sprintf("the cluster %q is waiting for its backup", c.Name))
	case c.Spec.From == "":
		return nil
	}
	origin, err := f.acquire(ctx, c.Spec.From)
	if err == nil {
		defer origin.leave()
	}
	if apierrors.IsNotFound(err) || err == nil && origin.cluster.UID != c.Spec.FromUID {
		return hopelessError{fmt.Errorf("the cluster %q was deleted before it could be forked", c.Spec.From)}
	} else if err != nil {
		return err
	}
	// A crash may have left a part of a copy.
	if err := os.RemoveAll(f.directory(c)); err != nil {
		return err
	}
	err = origin.plane.CopyTo(ctx, f.directory(c), lower(c.Spec.Limits.bytes(), f.options.MaxBytes))
	if errors.Is(err, host.ErrTooMuch) {
		return hopelessError{err}
	}
	return err
}

// stayAwake returns once the tenant is retired, which it is when it has been idle for long enough.
func (t *tenant) stayAwake() {
	after, reported := t.fleet.options.SleepAfter, time.Now()
	t.report(Awake)
	for wait := after; ; {
		select {
		case <-t.retired.Done():
			return
		case <-time.After(min(wait, reportEvery)):
		}
		t.mu.Lock()
		wait = after
		if t.use.users == 0 {
			wait -= time.Since(t.use.last)
			t.use.retiring = t.use.retiring || wait <= 0
		}
		used := t.use.users > 0 || t.use.last.After(reported)
		t.mu.Unlock()
		if wait <= 0 {
			t.retire(nil)
		} else if used && time.Since(reported) >= reportEvery {
			reported = time.Now()
			t.report(Awake)
		}
	}
}

func (t *tenant) close(ctx context.Context) {
	defer panics.Contain(ctx)
	t.plane.Stop()
	if t.test != nil {
		t.test.Lift(0)
	}
	t.mu.Lock()
	drained := make(chan struct{})
	if t.use.users == 0 {
		close(drained)
	} else {
		t.drained = drained
	}
	t.mu.Unlock()
	select {
	case <-drained:
	case <-time.After(drainTimeout): // a write that comes later is refused by the closed store
	}
	if err := t.plane.Close(); err != nil {
		t.fleet.log.Warn("a cluster has not closed cleanly", "cluster", t.cluster.Name, "error", err)
	}
	t.report(Asleep)
}

func (t *tenant) report(phase Phase) {
	status, use := ClusterStatus{Phase: phase, Objects: t.plane.Store().Objects()}, t.usage()
	if use.users > 0 {
		use.last = time.Now()
	}
	status.LastUsed = new(metav1.NewTime(use.last))
	if file, err := os.Stat(filepath.Join(t.fleet.directory(t.cluster), bolt.FileName)); err == nil {
		status.SizeBytes = file.Size()
	}
	t.fleet.report(t.cluster, func(s *ClusterStatus) { *s = status })
}

func (t *tenant) reportFailure(cause error) {
	t.fleet.log.Error("a cluster cannot be opened", "cluster", t.cluster.Name, "error", cause)
	_, hopeless := errors.AsType[hopelessError](cause)
	t.fleet.report(t.cluster, func(s *ClusterStatus) {
		s.Message = cause.Error()
		if s.Phase != "" {
			s.Phase = Broken
		} else if hopeless {
			s.Phase = Failed
		}
	})
}
