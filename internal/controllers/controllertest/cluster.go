// Package controllertest runs controllers against a registry of the built-in kinds, with no server around it.
package controllertest

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/apis/extensions/crd"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A Cluster is a registry and its controllers. Its methods name an object
// by its collection and key, as in "configmaps ns/name", and fail the test on an error.
type Cluster struct {
	*testing.T
	Manager *workqueue.Manager
	Catalog *crd.Catalog

	registry  *registry.Registry
	admission *admission
	skew      atomic.Int64
}

// Start returns a cluster on a memory store, which runs the controllers that register adds.
func Start(t *testing.T, register func(*Cluster)) *Cluster { return start(t, nil, register) }

func start(t *testing.T, remote mvcc.Remote, register func(*Cluster)) *Cluster {
	c := &Cluster{T: t, admission: &admission{}}
	now := func() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }
	s, err := mvcc.Open(mvcc.Options{Remote: remote, Now: now})
	c.Must(err)
	log := slog.New(slog.DiscardHandler)
	reg := registry.New(registry.Config{Store: s, Now: now, Resources: apis.Resources(core.Config{}, core.Deps{})})
	chain, err := authz.New(authz.Config{Modes: []string{"AlwaysAllow"}}, authz.Deps{Registry: reg})
	c.Must(err)
	c.Catalog = crd.New(reg, nil, log, nil, nil)
	c.registry = reg.WithCustomResources(c.Catalog).WithAuthorizer(chain).WithAdmission(c.admission)
	c.Manager = workqueue.NewManager(t.Context(), c.registry, log)
	register(c)
	var running sync.WaitGroup
	running.Go(func() { c.Manager.Run(0) })
	t.Cleanup(func() {
		running.Wait()
		c.Must(s.Close())
	})
	return c
}

type admission struct {
	validate atomic.Pointer[func(*resource.Attributes) error]
}

func (*admission) Mutate(*resource.Attributes) error { return nil }

func (a *admission) Validate(attributes *resource.Attributes) error {
	if validate := a.validate.Load(); validate != nil {
		return (*validate)(attributes)
	}
	return nil
}

// Admit has validate check all later writes, as a webhook would.
func (c *Cluster) Admit(validate func(*resource.Attributes) error) {
	c.admission.validate.Store(&validate)
}

// Hold stalls the writes that selected picks, until release is called. held is closed at the first of them.
func (c *Cluster) Hold(selected func(*resource.Attributes) bool) (held <-chan struct{}, release func()) {
	first := make(chan struct{})
	arrive := sync.OnceFunc(func() { close(first) })
	holding, release := context.WithCancel(c.Context())
	c.Admit(func(a *resource.Attributes) error {
		if selected(a) {
			arrive()
			<-holding.Done()
		}
		return nil
	})
	return first, release
}

// Step moves the cluster's clock on.
func (c *Cluster) Step(d time.Duration) { c.skew.Add(int64(d)) }

// Must fails the test if there is an error.
func (c *Cluster) Must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// timeout bounds what would otherwise hang a test.
const timeout = time.Minute

// TrySettle returns once the controllers have nothing left to do, or with what keeps them from doing it.
func (c *Cluster) TrySettle() error {
	ctx, cancel := context.WithTimeout(c.Context(), timeout)
	defer cancel()
	return c.Manager.Settle(ctx)
}

// Settle is TrySettle for when nothing should keep them.
func (c *Cluster) Settle() {
	c.Helper()
	c.Must(c.TrySettle())
}

func (c *Cluster) request(verb resource.Verb, object string) *resource.Request {
	c.Helper()
	collection, key, _ := strings.Cut(object, " ")
	key, subresource, _ := strings.Cut(key, " ")
	namespace, name, namespaced := strings.Cut(key, "/")
	if !namespaced {
		namespace, name = "", key
	}
	c.Must(c.registry.Barrier(c.Context()))
	r := c.registry.ResourceIn(collection)
	if r == nil {
		c.Fatalf("%s is not served", collection)
	}
	if subresource != "" {
		r = r.Sub(subresource)
	}
	return &resource.Request{
		Context: c.Context(), Registry: c.registry, Verb: verb, Resource: r, Namespace: namespace, Name: name,
		User: &user.DefaultInfo{Name: "test", Groups: []string{user.SystemPrivilegedGroup}}, UserAgent: "test",
	}
}

// Create stores an object with the given members of its JSON, and returns a reference to it as an owner that it blocks.
func (c *Cluster) Create(object string, members ...string) string {
	c.Helper()
	req := c.request(resource.Create, object)
	obj := req.Resource.New()
	kind := fmt.Sprintf(`"apiVersion":%q,"kind":%q`, req.Resource.GroupVersion, req.Resource.Kind)
	c.Must(json.Unmarshal([]byte("{"+strings.Join(append([]string{kind}, members...), ",")+"}"), obj))
	obj.SetNamespace(req.Namespace)
	obj.SetName(req.Name)
	created, err := client.Of[resource.Object](c.registry, req.Resource).Create(c.Context(), obj)
	c.Must(err)
	return fmt.Sprintf(`{%s,"name":%q,"uid":%q,"blockOwnerDeletion":true}`, kind, req.Name, created.GetUID())
}

// Fill creates objects that are named by a prefix and a number from 0. In the prefix and the members, "#" stands for that number.
func (c *Cluster) Fill(size int, prefix string, members string) {
	c.Helper()
	for n := range size {
		numbered := strings.NewReplacer("#", fmt.Sprint(n))
		c.Create(numbered.Replace(prefix+"#"), numbered.Replace(members))
	}
}

// Define creates the definition of a namespaced kind, whose collection is "example.test/" and its plural.
func (c *Cluster) Define(kind string) (definition string) {
	c.Helper()
	plural := strings.ToLower(kind) + "s"
	definition = "apiextensions.k8s.io/customresourcedefinitions " + plural + ".example.test"
	c.Create(definition, fmt.Sprintf(`"spec":{"group":"example.test","scope":"Namespaced","names":{"kind":%q,"plural":%q},
		"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}`, kind, plural))
	return definition
}

// Patch applies a merge patch to an object, or to a subresource whose name follows it after a space.
func (c *Cluster) Patch(object, patch string) {
	c.Helper()
	_, err := c.registry.Patch(c.request(resource.Patch, object), types.MergePatchType, []byte(patch), false)
	c.Must(err)
}

// Delete deletes an object, with its usual grace period.
func (c *Cluster) Delete(object string, policy metav1.DeletionPropagation) {
	c.Helper()
	_, err := c.registry.Delete(c.request(resource.Delete, object), &metav1.DeleteOptions{PropagationPolicy: &policy})
	c.Must(err)
}

// JSON returns an object, or Gone.
func (c *Cluster) JSON(object string) string {
	c.Helper()
	req := c.request(resource.Get, object)
	obj, err := client.Of[resource.Object](c.registry, req.Resource).Get(c.Context(), req.Namespace, req.Name)
	if apierrors.IsNotFound(err) {
		return Gone
	}
	c.Must(err)
	obj.SetManagedFields(nil)
	data, err := json.Marshal(obj)
	c.Must(err)
	return string(data)
}

// Gone is the text of an object that does not exist, and Exists is in that of any other.
const Gone, Exists = "<gone>", `"uid"`

// Expect settles, and then requires that an object's JSON has each text, or lacks it if it begins with "!".
func (c *Cluster) Expect(object string, texts ...string) {
	c.Helper()
	c.Settle()
	if got := c.JSON(object); !meets(got, texts) {
		c.Errorf("%s does not meet %q: %s", object, texts, got)
	}
}

// Await is Expect for when the controllers cannot settle.
func (c *Cluster) Await(object string, texts ...string) {
	c.Helper()
	for deadline := time.Now().Add(timeout); !meets(c.JSON(object), texts); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("%s does not meet %q: %s", object, texts, c.JSON(object))
		}
	}
}

func meets(got string, texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool {
		bare, absent := strings.CutPrefix(text, "!")
		return strings.Contains(got, bare) == absent
	})
}

// ExpectFlat requires that a step, with all that it makes the controllers do, allocates about as much among
// ten times as many objects. Whatever lists or decodes objects allocates, so that counts work without a clock.
// prepare fills a cluster to a size, and returns the step. No other test may run in parallel.
func ExpectFlat(t *testing.T, register func(*Cluster), prepare func(c *Cluster, size int) (step func(n int))) {
	if testing.Short() {
		t.Skip("make race passes -short, since the race detector makes pools drop buffers at random")
	}
	const small, steps = 100, 15
	cost := func(size int) uint64 {
		c := Start(t, register)
		step := prepare(c, size)
		var costs []uint64
		for n := range steps {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			step(n)
			_ = c.TrySettle() // some cases keep an object stuck
			runtime.ReadMemStats(&after)
			costs = append(costs, after.TotalAlloc-before.TotalAlloc)
		}
		// A retry that falls due during a step only ever adds to it, so a low rank is steadier than the median.
		slices.Sort(costs)
		return costs[steps/5]
	}
	few, many := cost(small), cost(10*small)
	t.Logf("a step allocates %d bytes among %d objects, and %d among %d", few, small, many, 10*small)
	if many > few*3/2 {
		t.Error("the cost grows with the objects")
	}
}
