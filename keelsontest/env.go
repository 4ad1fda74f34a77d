package keelsontest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/clock"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/testmode"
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

	// Sources are further manifests, from bytes, objects and kustomize folders.
	Sources Sources

	// Webhooks are paths whose mutating and validating webhook configurations are installed,
	// after Manifests. Other documents there are passed over. See [Env.ServeWebhooks].
	Webhooks []string

	// Resources are Go types to serve, and Admission is the test's own checks
	// and changes to every write, as in [keelson.Options]. Forks have them too.
	Resources []keelson.Resource
	Admission keelson.Admission

	// KubernetesVersion is the release whose API is served: "1.34" to "1.37", also as in "v1.37.2" and "1.37.x",
	// or "latest". The default is $KEELSON_KUBERNETES_VERSION, else 1.34.
	KubernetesVersion string

	// Lifecycle names the lifecycle controllers that run, or with "-name" those that do not, or is "none".
	// They are garbage-collector, namespace, service-account, root-ca, clusterrole-aggregation,
	// resource-quota and volume-protection. By default all run.
	Lifecycle []string

	// Simulate names the parts of a cluster that the server plays itself, such as "workloads", or is "all": see docs/simulation.md.
	// By default nothing is simulated, so a Deployment makes no Pods, and a test may set any status itself.
	Simulate []string

	// PodRules say what becomes of Pods on simulated nodes. See also [Env.SetPodRules].
	PodRules []keelson.PodRule

	// Clock drives timestamps, the expiry of tokens and Events, and all that is simulated. Timeouts and certificates
	// keep to the machine's clock, which is also the default.
	Clock clock.PassiveClock

	// WriteLatency holds each write of a client's for this long, as etcd would. By default writes take no time.
	WriteLatency time.Duration

	// InMemory connects clients to the server without the network, so that both can run inside [testing/synctest].
	// Start the server within the bubble. Only a client made from [Env.Config] or its like can reach it.
	//
	// The last of the ErrorHandlers in k8s.io/apimachinery/pkg/util/runtime sleeps until just after the process's
	// start, which in a bubble is decades away. So have TestMain keep only the first: ErrorHandlers = ErrorHandlers[:1].
	InMemory bool

	// Flags are further settings, in the form of kube-apiserver's command line,
	// such as "--disable-admission-plugins=ServiceAccount". The store is always in memory.
	Flags []string
}

// An Env is a running API server. Its methods are safe for concurrent use.
type Env struct {
	server   *host.Host
	options  keelson.Options
	controls *testmode.Controls
	// memory is the server's listener, if it is not on the network.
	memory   *memoryListener
	webhooks handlerServer
	log      testLog

	mu sync.Mutex
	// injected has each fault as it was given, by its ID.
	injected map[int]Fault
}

// Start returns a server that is ready for requests. It logs to t, and is closed when the test ends.
// If the test has failed, it first writes a page with the timeline of its changes, and logs the path.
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
	manifests, err := options.manifests()
	if err != nil {
		return nil, err
	}
	e := &Env{controls: &testmode.Controls{}, log: testLog{t: t}}
	if options.InMemory {
		e.memory = newMemoryListener()
		if t != nil && len(utilruntime.ErrorHandlers) > 1 {
			t.Log("keelsontest: inside testing/synctest an informer hangs at its first error, unless TestMain has prepared for that: see Options.InMemory")
		}
	}
	e.options = keelson.Options{
		KubernetesVersion: options.KubernetesVersion, Flags: slices.Clone(options.Flags),
		Resources: slices.Clone(options.Resources), Admission: options.Admission, Simulate: slices.Clone(options.Simulate),
		PodRules: slices.Clone(options.PodRules),
	}
	if terms := strings.Join(options.Lifecycle, ","); terms != "" {
		if !strings.HasPrefix(terms, "-") {
			terms = "none," + terms
		}
		e.options.Flags = append(e.options.Flags, "--lifecycle-controllers="+terms)
	}
	if options.WriteLatency != 0 {
		e.options.Flags = append(e.options.Flags, "--write-latency="+options.WriteLatency.String())
	}
	e.SetClock(options.Clock)
	begin := host.Start
	// A template is shared by the process, and so cannot be made in a bubble.
	if len(e.options.Flags) == 0 && !options.InMemory && options.Clock == nil && options.Admission.Mutate == nil && options.Admission.Validate == nil {
		begin = startFromTemplate
	}
	if err := e.launch(begin); err != nil {
		return nil, err
	}
	e.webhooks.certificate = webhookCertificate(e.server.Credentials().CA)
	if e.server.ControlPlane().Kubelets() != nil {
		err = e.TrySettle() // so that the nodes are there
	}
	if err == nil {
		err = e.apply(manifests)
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.ClearRequests()
	return e, nil
}

// templates are shared by all the servers of the process.
var templates host.Templates

func startFromTemplate(ctx context.Context, cfg config.Config, deps host.Deps) (_ *host.Host, err error) {
	if deps.Template, err = templates.Of(cmp.Or(cfg.Level.Release, level.Default)); err != nil {
		return nil, err
	}
	return host.Start(ctx, cfg, deps)
}

// Fork returns an independent server that begins with this one's objects, even if this one is closed.
// It logs to t, and is closed when the test ends. It copies no object and compiles no schema.
//
// The fork accepts the same credentials and has the same options. It has the same clock,
// webhook handler and routes until it is given others. It has no faults, and no record of requests.
func (e *Env) Fork(t testing.TB) *Env {
	t.Helper()
	if time.Now().Before(e.server.Credentials().CA.TLS.Leaf.NotBefore) {
		t.Fatalf("keelsontest: the server's certificates are not valid yet: inside testing/synctest, fork only a server that was started there")
	}
	fork := &Env{options: e.options, controls: e.controls.Fork(), log: testLog{t: t}}
	if e.memory != nil {
		fork.memory = newMemoryListener()
	}
	fork.webhooks.certificate = e.webhooks.certificate
	fork.webhooks.handler.Store(e.webhooks.handler.Load())
	must(t, fork.launch(e.server.Fork))
	fork.closeWith(t)
	return fork
}

// launch has keelson.Start translate the options, and start makes the server of them.
func (e *Env) launch(start host.StartFunc) error {
	options, translated := e.options, false
	if e.memory != nil {
		options.Listener = e.memory
	}
	options.Logger = slog.New(slog.NewTextHandler(&e.log, nil))
	ctx := host.WithStartFunc(context.Background(), func(ctx context.Context, cfg config.Config, deps host.Deps) (_ *host.Host, err error) {
		translated = true
		if cfg.Backend() != config.MemoryStore || cfg.DataDir != "" || len(cfg.Etcd.Servers) > 0 {
			return nil, errors.New("Options.Flags choose a store, but a test's is always in memory: use keelson.Start for another")
		}
		deps.Dialer = e.dial
		e.controls.Hook(&cfg, &deps.Environment)
		if e.server, err = start(ctx, cfg, deps); err != nil {
			return nil, err
		}
		e.controls.Attach(e.server.ControlPlane(), e.server.Credentials().CA)
		return e.server, nil
	})
	_, err := keelson.Start(ctx, options)
	if err != nil && !translated && !errors.Is(err, level.ErrUnknownRelease) {
		return fmt.Errorf("Options.Flags, Options.Lifecycle, Options.Simulate, Options.PodRules or Options.Resources: %w", err)
	}
	return err
}

// Close stops the server. Only one from [New] needs it; a second call does no harm.
func (e *Env) Close() error {
	e.controls.Lift(0)
	err := e.server.Close()
	e.webhooks.close()
	e.log.close()
	return err
}

func (e *Env) closeWith(t testing.TB) {
	begun := e.server.ControlPlane().Store().Revision()
	t.Cleanup(func() {
		if t.Failed() {
			e.logTimeline(t, begun)
		}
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
