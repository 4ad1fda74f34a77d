package testcluster

import (
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

// Sources are manifests, from wherever a project has them.
type Sources struct {
	// Paths are files and folders.
	Paths []string
	// Kustomize are folders that are built by the kustomize on PATH, or else by kubectl.
	Kustomize []string
	// Data is what files would hold, such as embedded ones or the output of helm template.
	Data [][]byte
	// Objects are typed, unstructured or maps. A typed one needs no apiVersion and kind, if its Go type is named as usual.
	Objects []any
}

// Apply applies the objects in files and folders as the administrator, and then settles.
// Their order does not matter: definitions and namespaces go first, and webhook configurations last.
func (c *Cluster) Apply(t testing.TB, paths ...string) {
	t.Helper()
	c.ApplyFrom(t, Sources{Paths: paths})
}

// ApplyFrom is Apply for any sources.
func (c *Cluster) ApplyFrom(t testing.TB, sources Sources) {
	t.Helper()
	must(t, c.TryApply(sources))
}

// TryApply is ApplyFrom for TestMain, which has no test to fail.
func (c *Cluster) TryApply(sources Sources) error {
	manifests, err := sources.manifests()
	if err != nil {
		return err
	}
	return c.call(http.MethodPost, "apply", manifests, nil)
}

type manifests struct {
	CRDs          []string `json:"crds"`
	ConvertedCRDs []string `json:"convertedCRDs"`
	Webhooks      []string `json:"webhooks"`
	Paths         []string `json:"paths"`
	Kustomize     []string `json:"kustomize"`
	Data          [][]byte `json:"data"`
	Objects       []any    `json:"objects"`
	GoTypes       []string `json:"goTypes"`
}

func (s Sources) manifests() (manifests, error) {
	m := manifests{Paths: absolute(s.Paths), Kustomize: absolute(s.Kustomize), Data: s.Data, Objects: s.Objects}
	for i, obj := range s.Objects {
		value := reflect.Indirect(reflect.ValueOf(obj))
		if !value.IsValid() {
			return m, fmt.Errorf("Objects[%d] is nil", i)
		}
		m.GoTypes = append(m.GoTypes, value.Type().PkgPath()+"."+value.Type().Name())
	}
	return m, nil
}

func (o Options) manifests() (manifests, error) {
	m, err := o.Sources.manifests()
	m.CRDs, m.ConvertedCRDs, m.Webhooks, m.Paths = absolute(o.CRDs), o.ConvertedCRDs, absolute(o.Webhooks), slices.Concat(absolute(o.Manifests), m.Paths)
	return m, err
}

// absolute returns paths that the host can read, although a test may have changed its directory.
func absolute(paths []string) []string {
	paths = slices.Clone(paths)
	for i, path := range paths {
		if whole, err := filepath.Abs(path); err == nil {
			paths[i] = whole
		}
	}
	return paths
}
