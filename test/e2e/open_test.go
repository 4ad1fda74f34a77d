package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/test/harness"
)

var recordOpen = flag.Bool("record-open", false, "record what kube-apiserver leaves open, in place of testing keelson")

// everyPath returns the paths of all that a server lists, and of what it might serve unlisted.
func everyPath(t *testing.T, s *harness.Server) []string {
	var root metav1.RootPaths
	_, body := exchange(t, s, http.MethodGet, "/", nil)
	harness.Must(t, json.Unmarshal(body, &root))
	paths := append(root.Paths, "/", "/absent", "/logs/", "/metrics", "/debug/pprof/", "/debug/flags/v", "/debug/api_priority_and_fairness/dump_queues",
		"/version/", "/openapi/v3/api/v1", "/openid/v1/jwks", "/.well-known/openid-configuration", "/healthz/../api/v1/secrets")
	_, lists, err := kubernetes.NewForConfigOrDie(s.Config("admin")).ServerGroupsAndResources()
	harness.Must(t, err)
	for _, list := range lists {
		base := "/apis/" + list.GroupVersion
		if list.GroupVersion == "v1" {
			base = "/api/v1"
		}
		for _, resource := range list.APIResources {
			plural, subresource, nested := strings.Cut(resource.Name, "/")
			scope := ""
			if resource.Namespaced {
				scope = "namespaces/default"
			}
			paths = append(paths, path.Join(base, scope, plural, "default", subresource))
			if !nested {
				paths = append(paths, path.Join(base, plural), path.Join(base, scope, plural),
					path.Join(base, scope, plural)+"?watch=1", path.Join(base, "watch", scope, plural))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// openRequests returns the requests, by nobody and by a user without rights, that get past authorization.
func openRequests(t *testing.T, s *harness.Server) (open []string) {
	paths := everyPath(t, s)
	for _, caller := range []struct{ name, token string }{{"anonymous", ""}, {"user", "bob"}} {
		client := s.Client(t, caller.token)
		for _, path := range paths {
			for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions} {
				if code := statusOf(t, client, method, s.URL+path); code != http.StatusUnauthorized && code != http.StatusForbidden {
					open = append(open, fmt.Sprintf("%s %s %s\n", caller.name, method, path))
				}
			}
		}
	}
	return open
}

func TestNoMoreIsOpenThanInTheReference(t *testing.T) {
	t.Parallel()
	const fixture = "testdata/open.txt"
	if *recordOpen {
		harness.Must(t, os.WriteFile(fixture, []byte(strings.Join(openRequests(t, harness.StartReference(t)), "")), 0o644))
		return
	}
	recorded, err := os.ReadFile(fixture)
	harness.Must(t, err)
	allowed, open := slices.Collect(strings.Lines(string(recorded))), openRequests(t, harness.Start(t))
	for _, request := range open {
		// Any user may read discovery, that of a later release's group too.
		if !slices.Contains(allowed, strings.Replace(request, "/apis/storagemigration.k8s.io", "/apis/storage.k8s.io", 1)) {
			t.Errorf("open, and not in kube-apiserver: %s", request)
		}
	}
	for _, needed := range []string{"anonymous GET /healthz\n", "user POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews\n"} {
		if !slices.Contains(open, needed) {
			t.Errorf("the walk did not find: %s", needed)
		}
	}
}
