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

// layers lists the packages from the top down. One may import its own layer and those below.
var layers = []string{
	"cmd",
	"keelsontest",
	".",
	"flags manifest migrate",
	"server",
	"rest aggregator controllers",
	"crd etcdformat kinds allocator streams admission",
	"quota authn authz audit flowcontrol openapi webhook request metrics history",
	"registry backup",
	"store encryption",
	"codec apilevel check pki configfile",
	"quickjson ownership durable sample",
}

func layerOf(t *testing.T, path string) int {
	relative := strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(path, module), "/"), "internal/")
	top, _, _ := strings.Cut(relative, "/")
	if top == "" {
		top = "."
	}
	layer := slices.IndexFunc(layers, func(names string) bool { return slices.Contains(strings.Fields(names), top) })
	if layer < 0 {
		t.Errorf("%s is in no layer: add it to the list in this test", path)
	}
	return layer
}

func TestImportsGoDown(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, ".", "./cmd/...", "./keelsontest", "./internal/...") {
		paths := strings.Fields(line)
		own := layerOf(t, paths[0])
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module) && layerOf(t, imported) < own {
				t.Errorf("%s imports %s, which is above it", paths[0], imported)
			}
		}
	}
}
