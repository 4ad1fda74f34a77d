package keelsontest_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/keelsontest"
)

var shop = keelsontest.Options{CRDs: []string{"testdata/crds"}, Manifests: []string{"testdata/shop.yaml"}}

// A collection is one resource in one namespace, whose objects are made from a name.
type collection struct {
	dynamic.ResourceInterface
	t *testing.T
}

func open(t *testing.T, config *rest.Config, apiVersion, resource, namespace string) collection {
	gv, _ := schema.ParseGroupVersion(apiVersion)
	return collection{dynamic.NewForConfigOrDie(config).Resource(gv.WithResource(resource)).Namespace(namespace), t}
}

func configMaps(t *testing.T, env *keelsontest.Env) collection {
	return open(t, env.Config(), "v1", "configmaps", "default")
}

func widgets(t *testing.T, env *keelsontest.Env) collection {
	return open(t, env.Config(), "example.com/v1", "widgets", "shop")
}

func named(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"name": name}}}
}

func widget(name string, size int64) *unstructured.Unstructured {
	obj := named(name)
	obj.Object["apiVersion"], obj.Object["kind"], obj.Object["size"] = "example.com/v1", "Widget", size
	return obj
}

func (c collection) create(obj *unstructured.Unstructured) error {
	_, err := c.Create(c.t.Context(), obj, metav1.CreateOptions{})
	return err
}

func (c collection) find(name string) error {
	_, err := c.Get(c.t.Context(), name, metav1.GetOptions{})
	return err
}

func (c collection) get(name string) *unstructured.Unstructured {
	c.t.Helper()
	obj, err := c.Get(c.t.Context(), name, metav1.GetOptions{})
	check(c.t, err)
	return obj
}

func (c collection) remove(name string) error {
	return c.Delete(c.t.Context(), name, metav1.DeleteOptions{})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

// failureOf returns what a call fails its test with, or nil.
func failureOf(t *testing.T, call func(testing.TB)) error {
	caught, done := &catcher{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		call(caught)
	}()
	<-done
	return caught.err
}

type catcher struct {
	testing.TB
	err error
}

func (c *catcher) Fatalf(format string, args ...any) {
	c.err = fmt.Errorf(format, args...)
	runtime.Goexit()
}
