package ruletest

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/admission/plugins"
	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// loadKinds returns the part of a registry's configuration that is slow to make, and that cases can share.
func loadKinds(l level.Level) registry.Config {
	resources := apis.Resources(core.Config{Level: l, AllowPrivileged: true}, core.Deps{})
	return registry.Config{Level: l, Resources: resources, Now: time.Now}
}

// ParseLevel reads a release, gates or both, as in "1.36", "EnvFiles=true" or "1.35 EnvFiles=false,ImageVolume=false".
func ParseLevel(t testing.TB, text string) level.Level {
	t.Helper()
	var choice level.Choice
	for word := range strings.FieldsSeq(text) {
		var err error
		if strings.Contains(word, "=") {
			err = choice.SetGates(word)
		} else {
			choice.Release, err = level.ParseRelease(word)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	l, err := choice.Resolve(0)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// A cluster is a registry on a memory store, in which everyone is authorized.
type cluster struct {
	t        *testing.T
	objects  *mvcc.Store
	registry *registry.Registry
	// uids has the UID of each stored object, by its name.
	uids map[string]string
}

func newCluster(t *testing.T, config registry.Config) *cluster {
	cl := &cluster{t: t, uids: map[string]string{}}
	store, err := mvcc.Open(mvcc.Options{Now: config.Now})
	cl.must(err)
	t.Cleanup(func() { cl.must(store.Close()) })
	cl.objects = store
	cl.restart(config)
	cl.must(cl.registry.Seed(t.Context(), core.Bootstrap()))
	return cl
}

// restart puts a new registry on the store.
func (cl *cluster) restart(config registry.Config) {
	config.Store = cl.objects
	reg := registry.New(config)
	authorizer, err := authz.New(authz.Config{Modes: []string{"AlwaysAllow"}}, authz.Deps{Registry: reg})
	cl.must(err)
	cl.registry = reg.WithAuthorizer(authorizer)
}

func (cl *cluster) must(err error) {
	cl.t.Helper()
	if err != nil {
		cl.t.Fatal(err)
	}
}

// enable holds later writes to the named admission plugins, and to no others.
func (cl *cluster) enable(names []string) {
	if len(names) == 0 {
		return
	}
	const defaultTolerationSeconds = 300
	config := plugins.Config{Enable: names, NotReadySeconds: defaultTolerationSeconds, UnreachableSeconds: defaultTolerationSeconds}
	// These are the default plugins that change objects, or refuse them when nothing has configured them.
	config.Disable = slices.DeleteFunc([]string{
		"NamespaceLifecycle", "LimitRanger", "ServiceAccount", "TaintNodesByCondition", "PodSecurity", "Priority",
		"DefaultTolerationSeconds", "DefaultStorageClass", "StorageObjectInUseProtection", "PersistentVolumeClaimResize",
		"RuntimeClass", "CertificateSubjectRestriction", "DefaultIngressClass",
	}, func(name string) bool { return slices.Contains(names, name) })
	chain, err := plugins.NewChain(config, plugins.Deps{Registry: cl.registry, Authorizer: cl.registry.Authorizer(), Log: slog.New(slog.DiscardHandler)})
	cl.must(err)
	cl.registry = cl.registry.WithAdmission(chain)
}

func kubelet(node string) user.Info {
	return &user.DefaultInfo{Name: "system:node:" + node, Groups: []string{user.NodesGroup, user.AllAuthenticated}}
}

// request returns an administrator's request, for the resource and name that an object gives.
func (cl *cluster) request(verb resource.Verb, subresource string, object document) *resource.Request {
	header := unstructured.Unstructured{Object: object}
	kind := header.GroupVersionKind()
	version := cl.registry.Version(kind.GroupVersion())
	if version == nil || version.OfKind(kind.Kind) == nil {
		cl.t.Fatalf("%s is not served", kind)
	}
	req := &resource.Request{
		Context: cl.t.Context(), Registry: cl.registry, Verb: verb, Resource: version.OfKind(kind.Kind), Notes: &resource.Notes{},
		User: &user.DefaultInfo{Name: "admin", Groups: []string{user.SystemPrivilegedGroup}}, UserAgent: "test",
		FieldValidation: metav1.FieldValidationStrict,
	}
	if req.Resource.Namespaced {
		req.Namespace = cmp.Or(header.GetNamespace(), metav1.NamespaceDefault)
	}
	if verb != resource.Create {
		req.Name = header.GetName()
	}
	if subresource != "" {
		req.Resource = req.Resource.Sub(subresource)
	}
	return req
}

// store makes a write that must succeed.
func (cl *cluster) store(verb resource.Verb, subresource string, object document) document {
	stored, err := cl.write(cl.request(verb, subresource, object), object)
	cl.must(err)
	header := unstructured.Unstructured{Object: stored}
	cl.uids[header.GetName()] = string(header.GetUID())
	return stored
}

// write returns the object as it is stored, or nil after a delete.
func (cl *cluster) write(req *resource.Request, object document) (document, error) {
	if req.Verb == resource.Delete {
		_, err := cl.registry.Delete(req, &metav1.DeleteOptions{})
		return nil, err
	}
	body, err := json.Marshal(object)
	cl.must(err)
	decoded, err := cl.registry.Decode(req, codec.JSON, body)
	cl.must(err) // a misspelt field is a fault of the case
	send := cl.registry.Create
	if req.Verb == resource.Update {
		send = cl.registry.Update
	}
	result, err := send(req, decoded)
	if err != nil {
		return nil, err
	}
	if result.Object == nil {
		result.Object, err = req.Resource.Object(req.Context, result.Entry)
		cl.must(err)
	}
	result.Object.GetObjectKind().SetGroupVersionKind(req.Resource.Body)
	body, err = json.Marshal(result.Object)
	cl.must(err)
	var stored document
	cl.must(json.Unmarshal(body, &stored))
	return stored, nil
}

// Registry returns a registry that holds the given objects, for tests of what reads one. now is its clock.
func Registry(t *testing.T, now func() time.Time, given ...string) *registry.Registry {
	return RegistryAt(t, level.Level{}, now, given...)
}

// RegistryAt is Registry at another level than the default.
func RegistryAt(t *testing.T, l level.Level, now func() time.Time, given ...string) *registry.Registry {
	config := loadKinds(l)
	config.Now = now
	cl := newCluster(t, config)
	for _, object := range given {
		cl.store(resource.Create, "", cl.parse(object))
	}
	return cl.registry
}
