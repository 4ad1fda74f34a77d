package keelsontest_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/keelsontest"
)

// A witness keeps what a test is told, and its cleanups, in the place of acting on them.
type witness struct {
	testing.TB
	errors, logs []string
	cleanups     []func()
}

func (w *witness) Errorf(format string, args ...any) {
	w.errors = append(w.errors, fmt.Sprintf(format, args...))
}
func (w *witness) Logf(format string, args ...any) {
	w.logs = append(w.logs, fmt.Sprintf(format, args...))
}
func (w *witness) Cleanup(f func()) { w.cleanups = append(w.cleanups, f) }

func (w *witness) end() {
	for _, cleanup := range slices.Backward(w.cleanups) {
		cleanup()
	}
}

func TestMatchesThatCannotHold(t *testing.T) {
	t.Parallel()
	w := &witness{TB: t}
	defer w.end()
	env := keelsontest.Start(w, shop)
	refused(t, open(t, env.ConfigFor(t, "system:serviceaccount:shop:robot"), "v1", "pods", "shop").find("till"), "forbidden")
	type match = keelsontest.Match
	for _, c := range []struct {
		match match
		want  string
	}{
		{match{Resource: "configmap"}, `did you mean "configmaps"?`},
		{match{Resource: "cm"}, `did you mean "configmaps"?`},
		{match{Resource: "Widget"}, `did you mean "widgets"?`},
		{match{Resource: "confgmaps"}, `did you mean "configmaps"?`},
		{match{Resource: "deployments.apps"}, `did you mean "deployments"?`},
		{match{Resource: "apps/deployments"}, `did you mean "deployments"?`},
		{match{Resource: "pod/status"}, `did you mean "pods/status"?`},
		{match{Resource: "pods/stats"}, `did you mean "pods/status"?`},
		{match{Resource: "sprockets"}, "is not served"},
		{match{Resource: "*"}, "no wildcard"},
		{match{Group: "core"}, "leave it empty"},
		{match{Group: "apps/v1"}, `did you mean "apps"?`},
		{match{Group: "rbac"}, `did you mean "rbac.authorization.k8s.io"?`},
		{match{Group: "apps", Resource: "jobs"}, `did you mean Match.Group "batch"?`},
		{match{Verbs: []string{"Create"}}, `did you mean "create"?`},
		{match{Verbs: []string{"get", "apply"}}, `did you mean "patch"?`},
		{match{Verbs: []string{"create"}, Resource: "pods/status"}, "takes only get, patch, update"},
		{match{Resource: "nodes", Namespace: "shop"}, "in no namespace"},
		{match{Name: "shop/till"}, "the name alone"},
		{match{User: "robot"}, `did you mean "system:serviceaccount:shop:robot"?`},
		{match{User: "nobody", Group: "example.com", Resource: "widgets", Namespace: "later", Name: "x"}, ""},
		{match{Verbs: keelsontest.Writes(), Resource: "pods/eviction", Namespace: "shop"}, ""},
		{match{Verbs: []string{"update"}, Group: "apps", Resource: "deployments/scale"}, ""},
	} {
		w.errors = nil
		env.Requests(c.match)
		if got := strings.Join(w.errors, ""); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%+v fails with %q, want %q", c.match, got, c.want)
		}
	}
}

func TestRequestsSayWhatTheyDid(t *testing.T) {
	t.Parallel()
	env := keelsontest.Start(t, keelsontest.Options{})
	maps, dry := configMaps(t, env), []string{metav1.DryRunAll}
	_, err := maps.Create(t.Context(), named("a"), metav1.CreateOptions{DryRun: dry})
	check(t, err)
	check(t, maps.create(named("a")))
	refused(t, maps.create(named("a")), "already exists")
	refused(t, open(t, env.ConfigFor(t, "alice"), "v1", "configmaps", "default").create(named("a")), "forbidden")
	for range 2 {
		_, err = maps.Patch(t.Context(), "a", types.ApplyYAMLPatchType, []byte("apiVersion: v1\nkind: ConfigMap\ndata: {k: v}"), metav1.PatchOptions{FieldManager: "m"})
		check(t, err)
	}
	check(t, maps.Delete(t.Context(), "a", metav1.DeleteOptions{DryRun: dry}))
	check(t, maps.remove("a"))
	var got []string
	requests := env.Requests(keelsontest.Match{Name: "a"})
	for _, r := range requests {
		got = append(got, fmt.Sprint(r.Verb, " ", r.Code, " dry=", r.DryRun, " changed=", r.Changed))
	}
	want := []string{
		"create 201 dry=true changed=false", "create 201 dry=false changed=true", "create 409 dry=false changed=false", "create 403 dry=false changed=false",
		"patch 200 dry=false changed=true", "patch 200 dry=false changed=false", "delete 200 dry=true changed=false", "delete 200 dry=false changed=true",
	}
	if !slices.Equal(got, want) {
		t.Fatalf("recorded %q, want %q", got, want)
	}
	if body := requests[4].Body; !strings.Contains(body, `"data":{"k":"v"}`) {
		t.Errorf("the patch's body is %s", body)
	}

	env.ClearRequests()
	raw, err := (&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "b-"}}).Marshal()
	check(t, err)
	client, err := rest.HTTPClientFor(env.Config())
	check(t, err)
	body := bytes.NewReader(codec.AppendEnvelope(nil, corev1.SchemeGroupVersion.WithKind("ConfigMap"), raw))
	response, err := client.Post(env.Config().Host+"/api/v1/namespaces/default/configmaps", string(codec.Protobuf), body)
	check(t, err)
	defer response.Body.Close()
	r := env.Requests(keelsontest.Match{})[0]
	if r.Code != http.StatusCreated || !strings.Contains(r.Body, `"generateName":"b-"`) || maps.find(r.Name) != nil {
		t.Errorf("a create in protobuf is recorded as %#v", r)
	}
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

func TestLeastPrivilege(t *testing.T) {
	t.Parallel()
	const role = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: robot}
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [create, patch, delete, bind]}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
`
	work := func(config *rest.Config) error {
		_, err := open(t, config, "v1", "configmaps", "default").Patch(t.Context(), "a", types.ApplyYAMLPatchType,
			[]byte(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}`), metav1.PatchOptions{FieldManager: "m"})
		check(t, err)
		w, err := open(t, config, "v1", "nodes", "").Watch(t.Context(), metav1.ListOptions{})
		check(t, err)
		w.Stop()
		return open(t, config, "v1", "secrets", "default").find("key")
	}
	env := keelsontest.Start(t, keelsontest.Options{})
	blank := env.Fork(t)
	_, user := env.ConfigUnder(t, write(t, "role.yaml", role))
	refused(t, work(env.Fork(t).ConfigFor(t, user)), "forbidden")
	p, err := env.Privileges(user)
	check(t, err)
	if !slices.Equal(p.Missing, []string{"get secrets in default"}) || !slices.Equal(p.Unused, []string{"ClusterRole robot: delete configmaps"}) {
		t.Errorf("the report is\n%v", p)
	}

	// The report's roles are enough, and have nothing to spare.
	config, user := blank.ConfigUnder(t, write(t, "least.yaml", p.String()))
	refused(t, work(config), "not found")
	p, err = blank.Privileges(user)
	check(t, err)
	if len(p.Missing)+len(p.Unused) > 0 {
		t.Errorf("under the least roles the report is\n%v", p)
	}
	_, err = env.Privileges("operator")
	refused(t, err, `did you mean "system:serviceaccount:default:operator"?`)
}
