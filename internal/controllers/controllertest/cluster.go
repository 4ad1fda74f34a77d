// Package controllertest runs controllers against a registry of the built-in kinds, with no server around it.
package controllertest

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/apis/extensions/crd"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/level"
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
	stoppedAt atomic.Pointer[time.Time]
}

// Start returns a cluster on a memory store, which runs the controllers that register adds.
func Start(t *testing.T, register func(*Cluster)) *Cluster {
	return StartAt(t, level.Level{}, register)
}

// StartAt is Start at another level than the default.
func StartAt(t *testing.T, at level.Level, register func(*Cluster)) *Cluster {
	return start(t, at, nil, register)
}

func start(t *testing.T, at level.Level, remote mvcc.Remote, register func(*Cluster)) *Cluster {
	c := &Cluster{T: t, admission: &admission{}}
	s, err := mvcc.Open(mvcc.Options{Remote: remote, Now: c.Now})
	c.Must(err)
	log := slog.New(slog.DiscardHandler)
	ranges := []netip.Prefix{netip.MustParsePrefix("127.1.0.0/24"), netip.MustParsePrefix("2001:db8:1::/112")}
	reg := registry.New(registry.Config{Store: s, Level: at, Now: c.Now, Resources: apis.Resources(core.Config{ServiceRanges: ranges}, core.Deps{})})
	chain, err := authz.New(authz.Config{Modes: []string{"AlwaysAllow"}}, authz.Deps{Registry: reg})
	c.Must(err)
	c.Catalog = crd.New(reg, nil, log, nil, nil, nil)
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

// Now returns the time on the cluster's clock.
func (c *Cluster) Now() time.Time {
	return ptr.Deref(c.stoppedAt.Load(), time.Now()).Add(time.Duration(c.skew.Load()))
}

// StopClock sets the cluster's clock to a time, from which only Step moves it.
func (c *Cluster) StopClock(at time.Time) { c.stoppedAt.Store(&at) }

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
	for _, each := range c.registry.Version(corev1.SchemeGroupVersion).Resources {
		if each.Plural == collection { // some have another name in the store, such as "minions"
			r = each
		}
	}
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

// List returns the objects of a collection whose keys begin with a prefix, as in "pods ns/web-", in their order.
func (c *Cluster) List(prefix string) (objects []string) {
	c.Helper()
	req := c.request(resource.List, prefix)
	collection, _, _ := strings.Cut(prefix, " ")
	for _, entry := range client.Of[resource.Object](c.registry, req.Resource).Entries(req.Namespace, nil) {
		if strings.HasPrefix(entry.Name(), req.Name) {
			objects = append(objects, collection+" "+entry.Key)
		}
	}
	return objects
}

// Matching settles, and returns those of List's objects that meet the texts, as for Expect.
func (c *Cluster) Matching(prefix string, texts ...string) []string {
	c.Helper()
	c.Settle()
	return slices.DeleteFunc(c.List(prefix), func(object string) bool { return !meets(c.JSON(object), texts) })
}

// ExpectCount requires that so many objects are Matching, and returns them.
func (c *Cluster) ExpectCount(count int, prefix string, texts ...string) []string {
	c.Helper()
	found := c.Matching(prefix, texts...)
	if len(found) != count {
		for _, object := range c.List(prefix) {
			c.Log(c.JSON(object))
		}
		c.Fatalf("%d of %s meet %q, and not %d", len(found), prefix, texts, count)
	}
	return found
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
