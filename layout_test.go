package keelson_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/keelson/keelson"

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatalf("go list %v: %v", args, err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

// These packages are what keelson replaces. Each brings start time and global state.
func TestNeverLinks(t *testing.T) {
	banned := []string{
		"k8s.io/apiserver/pkg/server", "k8s.io/apiserver/pkg/endpoints", "k8s.io/apiserver/pkg/storage",
		"k8s.io/apiserver/pkg/registry/rest", "k8s.io/client-go/kubernetes", "k8s.io/client-go/kubernetes/scheme",
		"k8s.io/client-go/informers",
	}
	for _, linked := range goList(t, "-deps", "./cmd/keelson") {
		if slices.Contains(banned, linked) || strings.HasPrefix(linked, "k8s.io/kubernetes/") {
			t.Errorf("the command links %s", linked)
		}
	}
}

// layers lists the top-level packages, with all that is below each, from the top down.
// One may import its own layer and those below. docs/architecture.md shows the same list.
var layers = []string{
	"cmd",
	"keelsontest hosting team",
	".",
	"host testmode",
	"controlplane",
	"config",
	"controllers",
	"http",
	"admission",
	"auth flowcontrol",
	"apis",
	"egress request",
	"registry",
	"resource",
	"storage",
	"level",
	"encoding",
	"observability testutil",
}

func relative(path string) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(path, module), "/"), "internal/")
}

func layerOf(t *testing.T, path string) int {
	top, _, _ := strings.Cut(relative(path), "/")
	if top == "" {
		top = "."
	}
	layer := slices.IndexFunc(layers, func(names string) bool { return slices.Contains(strings.Fields(names), top) })
	if layer < 0 {
		t.Errorf("%s is in no layer: add it to the list in this test", path)
	}
	return layer
}

// ownImports returns the module's packages that each of its packages imports, tests aside.
func ownImports(t *testing.T) map[string][]string {
	imports := map[string][]string{}
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".", "./cmd/...", "./keelsontest", "./internal/...") {
		paths := strings.Fields(line)
		imports[paths[0]] = slices.DeleteFunc(paths[1:], func(path string) bool { return !strings.HasPrefix(path, module) })
	}
	return imports
}

func TestImportsGoDown(t *testing.T) {
	for importer, imports := range ownImports(t) {
		own := layerOf(t, importer)
		for _, imported := range imports {
			if layerOf(t, imported) < own {
				t.Errorf("%s imports %s, which is above it", importer, imported)
			}
		}
	}
}

// Everything else reaches the store through the registry. rest streams its events, and the others open, fork or restore it.
func TestFewPackagesKnowTheStore(t *testing.T) {
	allowed := []string{"cmd", "storage", "resource", "registry", "http/rest", "controlplane", "host", "keelsontest", "controllers/controllertest"}
	for importer, imports := range ownImports(t) {
		within := func(folder string) bool { return strings.HasPrefix(relative(importer)+"/", folder+"/") }
		if slices.Contains(imports, module+"/internal/storage/mvcc") && !slices.ContainsFunc(allowed, within) {
			t.Errorf("%s imports the store: use the registry or its client", importer)
		}
	}
}
