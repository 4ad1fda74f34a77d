package keelsontest

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/testmode"
)

// Sources are manifests, from wherever a project has them.
type Sources struct {
	// Paths are files and folders.
	Paths []string
	// Kustomize are folders that are built by the kustomize on PATH, or else by kubectl.
	Kustomize []string
	// Data is what files would hold, such as embedded ones or the output of helm template.
	Data [][]byte
	// Objects are typed or unstructured. A typed one needs no apiVersion and kind, if its Go type is named as usual.
	Objects []runtime.Object
}

// Apply applies the objects in files and folders as the administrator, and then settles.
// Their order does not matter: definitions and namespaces go first, and webhook configurations last.
func (e *Env) Apply(t testing.TB, paths ...string) {
	t.Helper()
	e.ApplyFrom(t, Sources{Paths: paths})
}

// ApplyFrom is Apply for any sources.
func (e *Env) ApplyFrom(t testing.TB, sources Sources) {
	t.Helper()
	must(t, e.TryApply(sources))
}

// TryApply is ApplyFrom for TestMain, which has no test to fail.
func (e *Env) TryApply(sources Sources) error {
	manifests, err := sources.manifests()
	if err != nil {
		return err
	}
	return e.apply(manifests)
}

func (e *Env) apply(manifests testmode.Manifests) error {
	return e.controls.Apply(context.Background(), e.Config(), manifests)
}

func (s Sources) manifests() (testmode.Manifests, error) {
	m := testmode.Manifests{Paths: s.Paths, Kustomize: s.Kustomize, Data: s.Data}
	for i, obj := range s.Objects {
		value := reflect.Indirect(reflect.ValueOf(obj))
		if !value.IsValid() {
			return m, fmt.Errorf("Objects[%d] is nil", i)
		}
		data, err := json.Marshal(obj)
		if err != nil {
			return m, fmt.Errorf("Objects[%d]: %w", i, err)
		}
		m.Objects, m.GoTypes = append(m.Objects, data), append(m.GoTypes, value.Type().PkgPath()+"."+value.Type().Name())
	}
	return m, nil
}

func (o Options) manifests() (testmode.Manifests, error) {
	m, err := o.Sources.manifests()
	m.CRDs, m.ConvertedCRDs, m.Webhooks, m.Paths = o.CRDs, o.ConvertedCRDs, o.Webhooks, slices.Concat(o.Manifests, m.Paths)
	return m, err
}
