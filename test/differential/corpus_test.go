package differential

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/keelson/keelson/test/harness"
)

// A kind is what a sequence needs to know to write one sort of object.
type kind struct {
	name, plural string
	namespaced   bool
	// versions has one member, unless the kind is a custom resource.
	versions []version
	custom   bool
	// hasController says that kube-apiserver itself writes the status.
	hasController bool
	// objects are whole and valid. parts has pieces of objects, by subresource, that some transcript's update set.
	objects []object
	parts   map[string][]object
}

type version struct {
	apiVersion   string
	subresources []string
}

func root(apiVersion string) string {
	if apiVersion == "v1" {
		return "/api/v1"
	}
	return "/apis/" + apiVersion
}

func readObjects(t *testing.T, path string) (objects []object) {
	text, err := os.ReadFile(path)
	harness.Must(t, err)
	var items []any
	harness.Must(t, yaml.Unmarshal(text, &items))
	for _, item := range items {
		objects = append(objects, item.(object))
	}
	return objects
}

func installDefinitions(t *testing.T, servers ...*server) {
	for _, definition := range readObjects(t, "testdata/definitions.yaml") {
		plural, group, _ := strings.Cut(definition["metadata"].(object)["name"].(string), ".")
		for _, s := range servers {
			code, text, err := s.send(http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "application/json", toJSON(definition))
			if err != nil || code != http.StatusCreated {
				t.Fatalf("creating %s: %d %s %v", plural, code, text, err)
			}
			harness.Eventually(t, func() error {
				if _, text, _ := s.send(http.MethodGet, "/apis/"+group+"/v2", "", ""); !strings.Contains(string(text), plural) {
					return fmt.Errorf("%s are not in discovery", plural)
				}
				return nil
			})
		}
	}
}

// loadKinds returns every stored kind. Its objects come from the etcd tests, which have one of each, from testdata, and from the transcripts.
func loadKinds(t *testing.T, reference *server) (all []*kind) {
	byResource := map[string]*kind{}
	for _, obj := range slices.Concat(readObjects(t, "../etcd/testdata/objects.yaml"), readObjects(t, "testdata/objects.yaml")) {
		apiVersion, name := obj["apiVersion"].(string), obj["kind"].(string)
		if name == "Panda" {
			continue // its definition is not installed
		}
		i := slices.IndexFunc(all, func(k *kind) bool { return k.name == name && k.versions[0].apiVersion == apiVersion })
		if i < 0 {
			i, all = len(all), append(all, discover(t, reference, apiVersion, name))
			byResource[root(apiVersion)+"/"+all[i].plural] = all[i]
		}
		if !strings.Contains(toJSON(obj), `"REQUEST"`) {
			all[i].objects = append(all[i].objects, obj)
		}
		if status, found := obj["status"]; found {
			all[i].parts["status"] = append(all[i].parts["status"], object{"status": status})
		}
	}
	paths, err := filepath.Glob("../transcript/testdata/*/*.txt")
	harness.Must(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		harness.Must(t, err)
		for step := range strings.SplitSeq(string(text), "\n\n") {
			harvest(step, byResource)
		}
	}
	services := byResource["/api/v1/services"]
	services.objects = slices.DeleteFunc(services.objects, claimsAddress)
	services.parts[""] = slices.DeleteFunc(services.parts[""], claimsAddress)
	return slices.DeleteFunc(all, func(k *kind) bool { return len(k.objects) == 0 })
}

var fixedAddress = regexp.MustCompile(`"127\.77\.|[nN]odePort":\d`)

// claimsAddress reports whether a Service names its cluster IP or a node port, for which sequences would race.
func claimsAddress(service object) bool { return fixedAddress.MatchString(toJSON(service)) }

func discover(t *testing.T, reference *server, apiVersion, name string) *kind {
	k := &kind{
		name: name, parts: map[string][]object{}, custom: strings.HasPrefix(apiVersion, "differential.test/"),
		hasController: slices.Contains([]string{"APIService", "CustomResourceDefinition", "FlowSchema"}, name),
	}
	apiVersions := []string{apiVersion}
	if k.custom {
		apiVersions = []string{"differential.test/v1", "differential.test/v2"}
	}
	for _, apiVersion := range apiVersions {
		_, text, err := reference.send(http.MethodGet, root(apiVersion), "", "")
		harness.Must(t, err)
		var list metav1.APIResourceList
		harness.Must(t, json.Unmarshal(text, &list))
		v := version{apiVersion: apiVersion}
		for _, r := range list.APIResources {
			if r.Kind == name && !strings.Contains(r.Name, "/") {
				k.plural, k.namespaced = r.Name, r.Namespaced
			}
		}
		for _, r := range list.APIResources {
			sub, found := strings.CutPrefix(r.Name, k.plural+"/")
			if found && sub != "proxy" && slices.Contains(r.Verbs, "patch") && !k.hasController {
				v.subresources = append(v.subresources, sub)
			}
		}
		k.versions = append(k.versions, v)
	}
	return k
}

// acceptedWrite matches a transcript's step that succeeded: its method, root, resource, subresource, and directives and body.
var acceptedWrite = regexp.MustCompile(`(?ms)^(POST|PUT|PATCH) (/api/v1|/apis/[^/\s]+/\w+)(?:/namespaces/[\w-]+)?/(\w+)(?:/[^/?\s]+(?:/(\w+))?)?(?:\?\S*)?\n(.*)^----\n20[01]$`)

var directive = regexp.MustCompile(`(?m)^(as|header|type|table|show|mask|save|until)( .*)?\n`)

func harvest(step string, byResource map[string]*kind) {
	match := acceptedWrite.FindStringSubmatch(step)
	if match == nil || strings.Contains(step, "${") {
		return
	}
	k, subresource := byResource[match[2]+"/"+match[3]], match[4]
	// Other objects of these kinds would have the server dial, or allocate, addresses that are not the test's.
	if k == nil || k.hasController || k.name == "ServiceCIDR" {
		return
	}
	var body object
	if yaml.Unmarshal([]byte(directive.ReplaceAllString(match[5], "")), &body) != nil || len(body) == 0 {
		return // a JSON patch, or a raw body
	}
	if match[1] != http.MethodPost {
		k.parts[subresource] = append(k.parts[subresource], body)
	} else if subresource == "" {
		k.objects = append(k.objects, body)
	}
}
