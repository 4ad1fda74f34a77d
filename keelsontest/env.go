package keelsontest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/server"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Options configure an Env. The zero value is useful.
//
// A path names a YAML or JSON file, or a folder of them, whose subfolders are not read.
type Options struct {
	// CRDs are paths whose CustomResourceDefinitions are installed. Other documents there are passed over.
	CRDs []string

	// ConvertedCRDs names those of them, as in "widgets.example.com", that are to be converted by
	// the webhook at /convert although their files do not say so, as kubebuilder's do not.
	ConvertedCRDs []string

	// Manifests are paths whose objects are all applied, as by [Env.Apply].
	Manifests []string

	// Webhooks are paths whose mutating and validating webhook configurations are installed,
	// after Manifests. Other documents there are passed over. See [Env.ServeWebhooks].
	Webhooks []string

	// Lifecycle names the lifecycle controllers that run, or with "-name" those that do not, or is "none".
	// They are garbage-collector, namespace, service-account, root-ca, clusterrole-aggregation,
	// resource-quota and volume-protection. By default all run.
	Lifecycle []string

	// Clock drives timestamps and the expiry of tokens and Events. Timeouts and certificates
	// keep to the machine's clock, which is also the default.
	Clock clock.PassiveClock

	// Flags are further settings, in the form of kube-apiserver's command line,
	// such as "--disable-admission-plugins=ServiceAccount". The store is always in memory.
	Flags []string
}

// An Env is a running API server. Its methods are safe for concurrent use.
type Env struct {
	server   *server.Server
	flags    []string
	clock    serverClock
	faults   faults
	watches  watches
	record   record
	webhooks webhookServer
	log      testLog
}

// timeout bounds what would otherwise hang a test.
const timeout = time.Minute

// Start returns a server that is ready for requests. It logs to t, and is closed when the test ends.
func Start(t testing.TB, options Options) *Env {
	t.Helper()
	e, err := start(t, options)
	must(t, err)
	e.closeWith(t)
	return e
}

// New is Start for a server that outlives any one test, such as one that TestMain
// prepares for tests to fork. Its log is discarded, and the caller must close it.
func New(options Options) (*Env, error) {
	e, err := start(nil, options)
	if err != nil {
		return nil, fmt.Errorf("keelsontest: %w", err)
	}
	return e, nil
}

func start(t testing.TB, options Options) (*Env, error) {
	objects, err := options.objects()
	if err != nil {
		return nil, err
	}
	e := &Env{flags: slices.Clone(options.Flags), log: testLog{t: t}}
	if terms := strings.Join(options.Lifecycle, ","); terms != "" {
		if !strings.HasPrefix(terms, "-") {
			terms = "none," + terms
		}
		e.flags = append(e.flags, "--lifecycle-controllers="+terms)
	}
	e.SetClock(options.Clock)
	begin := server.Start
	if len(e.flags) == 0 && options.Clock == nil {
		begin = startFromTemplate
	}
	if err := e.launch(begin); err != nil {
		return nil, err
	}
	e.webhooks.certificate = webhookCertificate(e.server.Credentials.CA)
	if err := e.apply(objects); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.ClearRequests()
	return e, nil
}

// template never changes once it is made.
var template = sync.OnceValues(func() (*mvcc.Store, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return server.NewTemplate(ctx)
})

func startFromTemplate(ctx context.Context, config server.Config) (_ *server.Server, err error) {
	if config.Template, err = template(); err != nil {
		return nil, err
	}
	return server.Start(ctx, config)
}

// Fork returns an independent server that begins with this one's objects, even if this one is closed.
// It logs to t, and is closed when the test ends. It copies no object and compiles no schema.
//
// The fork accepts the same credentials and has the same options. It has the same clock and
// webhook handler until it is given others. It has no faults, and no record of requests.
func (e *Env) Fork(t testing.TB) *Env {
	t.Helper()
	fork := &Env{flags: e.flags, log: testLog{t: t}}
	fork.clock.source.Store(e.clock.source.Load())
	fork.webhooks.certificate = e.webhooks.certificate
	fork.webhooks.handler.Store(e.webhooks.handler.Load())
	must(t, fork.launch(e.server.Fork))
	fork.closeWith(t)
	return fork
}

func (e *Env) launch(start func(context.Context, server.Config) (*server.Server, error)) (err error) {
	config := server.StandaloneDefaults()
	config.Port, config.Store = 0, server.MemoryStore
	config.Logger = slog.New(slog.NewTextHandler(&e.log, nil))
	config.Now, config.Dialer = e.clock.now, e.webhooks.dial
	config.TestHooks = server.TestHooks{Intercept: e.intercept, Answered: e.record.add}
	if len(e.flags) > 0 {
		if err := flags.Parse(&config, e.flags); err != nil {
			return fmt.Errorf("Options.Flags or Options.Lifecycle: %w", err)
		}
	}
	if config.Store != server.MemoryStore || config.DataDir != "" || len(config.Etcd.Servers) > 0 {
		return errors.New("Options.Flags choose a store, but a test's is always in memory: use keelson.Start for another")
	}
	e.server, err = start(context.Background(), config)
	return err
}

// Settle returns once the server's controllers have nothing left to do, and all that is due to
// expire has. It does not wait for the test's own controllers, nor for finalizers that are theirs.
func (e *Env) Settle(t testing.TB) {
	t.Helper()
	must(t, e.settle())
}

func (e *Env) settle() error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if err := e.server.Store().Sweep(); err != nil {
		return err
	}
	if err := e.server.Settle(ctx); err != nil {
		return fmt.Errorf("the lifecycle controllers have not settled: %w", err)
	}
	return nil
}

// Close stops the server. Only one from [New] needs it; a second call does no harm.
func (e *Env) Close() error {
	e.faults.liftAll()
	err := e.server.Close()
	e.webhooks.close()
	e.log.close()
	return err
}

func (e *Env) closeWith(t testing.TB) {
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Errorf("keelsontest: %v", err)
		}
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("keelsontest: %v", err)
	}
}
