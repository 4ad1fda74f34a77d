package testcluster

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Options configure a Cluster. The zero value is useful.
//
// A path names a YAML or JSON file, or a folder of them, whose subfolders are not read.
type Options struct {
	// CRDs are paths whose CustomResourceDefinitions are installed. Other documents there are passed over.
	CRDs []string
	// ConvertedCRDs names those of them, as in "widgets.example.com", that are to be converted by
	// the webhook at /convert although their files do not say so, as kubebuilder's do not.
	ConvertedCRDs []string
	// Manifests are paths whose objects are all applied, as by [Cluster.Apply].
	Manifests []string
	// Sources are further manifests, from bytes, objects and kustomize folders.
	Sources Sources
	// Webhooks are paths whose mutating and validating webhook configurations are installed,
	// after Manifests. Other documents there are passed over. See [Cluster.ServeWebhooks].
	Webhooks []string

	// KubernetesVersion is the release whose API is served: "1.34" to "1.37", also as in "v1.37.2" and "1.37.x",
	// or "latest". The default is $KEELSON_KUBERNETES_VERSION, else 1.34.
	KubernetesVersion string
	// Lifecycle names the lifecycle controllers that run, or with "-name" those that do not, or is "none". By default all run.
	Lifecycle []string
	// Simulate names the parts of a cluster that the server plays itself, such as "workloads", or is "all". By default it plays none.
	Simulate []string
	// PodRules say what becomes of Pods on simulated nodes. See also [Cluster.SetPodRules].
	PodRules []PodRule
	// Clock drives timestamps, the expiry of tokens and Events, and all that is simulated. The default is the machine's.
	Clock *Clock
	// WriteLatency holds each write of a client's for this long, as etcd would. By default writes take no time.
	WriteLatency time.Duration
	// Flags are further settings, in the form of kube-apiserver's command line. The store is always in memory.
	Flags []string
}

// A Cluster is a running API server. Its methods are safe for concurrent use.
type Cluster struct {
	host  *host
	name  string
	admin []byte
	// t is nil for a cluster from New.
	t testing.TB

	mu       sync.Mutex
	closed   bool
	clock    *Clock
	webhooks *handlerServer
	// injected has each fault as it was given, by its ID.
	injected map[int]Fault
	outages  int
}

// Start returns a cluster that is ready for requests. When the test ends, its log goes to t and it is closed.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := start(options)
	must(t, err)
	c.closeWith(t)
	return c
}

// New is Start for a cluster that outlives any one test, such as one that TestMain prepares for tests to fork.
func New(options Options) (*Cluster, error) {
	c, err := start(options)
	if err != nil {
		return nil, fmt.Errorf("testcluster: %w", err)
	}
	return c, nil
}

type clusterSpec struct {
	KubernetesVersion string    `json:"kubernetesVersion,omitempty"`
	Simulate          []string  `json:"simulate,omitempty"`
	Flags             []string  `json:"flags,omitempty"`
	Clock             time.Time `json:"clock,omitzero"`
}

func (o Options) spec() clusterSpec {
	spec := clusterSpec{KubernetesVersion: o.KubernetesVersion, Simulate: o.Simulate, Flags: slices.Clone(o.Flags)}
	if spec.KubernetesVersion == "" {
		spec.KubernetesVersion = os.Getenv("KEELSON_KUBERNETES_VERSION")
	}
	if terms := strings.Join(o.Lifecycle, ","); terms != "" {
		if !strings.HasPrefix(terms, "-") {
			terms = "none," + terms
		}
		spec.Flags = append(spec.Flags, "--lifecycle-controllers="+terms)
	}
	if o.WriteLatency != 0 {
		spec.Flags = append(spec.Flags, "--write-latency="+o.WriteLatency.String())
	}
	if o.Clock != nil {
		spec.Clock = o.Clock.Now()
	}
	return spec
}

func start(options Options) (*Cluster, error) {
	manifests, err := options.manifests()
	if err != nil {
		return nil, err
	}
	h, err := sharedHost()
	if err != nil {
		return nil, err
	}
	c, err := h.create("", map[string]any{"metadata": map[string]string{"generateName": "test-"}, "spec": options.spec()})
	if err != nil {
		return nil, err
	}
	if options.Clock != nil {
		err = c.follow(options.Clock)
	}
	if err == nil && len(options.PodRules) > 0 {
		err = c.setPodRules(options.PodRules)
	}
	if err == nil {
		err = c.call(http.MethodPost, "apply", manifests, nil)
	}
	if err == nil {
		err = c.call(http.MethodDelete, "requests", nil, nil)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// create returns the cluster that a POST makes.
func (h *host) create(path string, body any) (*Cluster, error) {
	var created struct{ Metadata struct{ Name string } }
	err := h.call(http.MethodPost, path, body, &created)
	if err != nil {
		return nil, err
	}
	c := &Cluster{host: h, name: created.Metadata.Name, injected: map[int]Fault{}}
	if c.admin, _, err = c.addUser(newUser{User: "admin", Groups: []string{"system:masters"}}); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) call(method, subresource string, body, answer any) error {
	return c.host.call(method, "/"+c.name+"/"+subresource, body, answer)
}

// Fork returns an independent cluster that begins with this one's objects. It is closed when the test ends.
//
// The fork has the same options, and accepts the same credentials at its own URL. It has the same clock,
// webhook handler and routes until it is given others. It has no faults, and no record of requests.
func (c *Cluster) Fork(t testing.TB) *Cluster {
	t.Helper()
	c.mu.Lock()
	clock, handler := c.clock, c.webhooks.current()
	c.mu.Unlock()
	fork, err := c.host.create("/"+c.name+"/fork", nil)
	must(t, err)
	fork.closeWith(t)
	if clock != nil {
		must(t, fork.follow(clock))
	}
	if handler != nil {
		must(t, fork.serveWebhooks(handler))
	}
	return fork
}

// Settle returns once the server's controllers have nothing left to do, and all that is due to
// expire has. It does not wait for the test's own controllers, nor for finalizers that are theirs.
func (c *Cluster) Settle(t testing.TB) {
	t.Helper()
	must(t, c.TrySettle())
}

// TrySettle is Settle for TestMain, which has no test to fail.
func (c *Cluster) TrySettle() error { return c.call(http.MethodPost, "settle", nil, nil) }

// AwaitQuiet waits for the test's own controllers. It returns once the server has settled, and then no client has had
// a request in progress for a period, which for 0 is 250 ms. Open watches and the renewal of Leases do not count.
// If that takes a minute longer than the period, it fails the test and shows the last requests.
func (c *Cluster) AwaitQuiet(t testing.TB, period time.Duration) {
	t.Helper()
	must(t, c.call(http.MethodPost, "settle", map[string]string{"quiet": period.String()}, nil))
}

// Close deletes the cluster, which then cannot be forked. Only one from [New] needs it; a second call does no harm.
func (c *Cluster) Close() error {
	c.mu.Lock()
	closed, clock, webhooks := c.closed, c.clock, c.webhooks
	c.closed = true
	c.mu.Unlock()
	if closed {
		return nil
	}
	clock.forget(c)
	defer webhooks.close()
	return c.host.call(http.MethodDelete, "/"+c.name, nil, nil)
}

func (c *Cluster) isClosed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closed
}

func (c *Cluster) closeWith(t testing.TB) {
	c.t = t
	t.Cleanup(func() {
		var log struct{ Text string }
		if !c.isClosed() && c.call(http.MethodGet, "serverlog", nil, &log) == nil && log.Text != "" {
			t.Logf("testcluster: the server's log:\n%s", log.Text)
		}
		c.report(c.Close())
	})
}

// report is must for a method that takes no test.
func (c *Cluster) report(err error) {
	if err == nil {
		return
	}
	if c.t == nil {
		panic("testcluster: " + err.Error())
	}
	c.t.Helper()
	c.t.Errorf("testcluster: %v", err)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("testcluster: %v", err)
	}
}
