package transcript

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/test/harness"
)

// TestGenericServer compares keelson at 1.37 with the server in k8s.io/apiextensions-apiserver v0.37. Both get the steps
// that concern CRDs and custom resources, and those about ConfigMaps, for which a custom resource stands in.
func TestGenericServer(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "kube-apiserver") // which names the manager of its own writes
	if out, err := exec.Command("go", "build", "-o", program, "../generic").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, area := range []string{"crd", "patch", "rest", "watch"} {
		paths, err := filepath.Glob("testdata/" + area + "/*.txt")
		if err != nil || len(paths) == 0 {
			t.Fatalf("found no transcripts of %s: %v", area, err)
		}
		for _, path := range paths {
			content, err := os.ReadFile(path)
			harness.Must(t, err)
			script, err := parse(string(content))
			harness.Must(t, err)
			steps := genericSteps(script.steps)
			if len(steps) == 0 || len(script.flags) > 0 {
				continue
			}
			t.Run(area+"/"+strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
				t.Parallel()
				compareWithGeneric(t, program, path, steps)
			})
		}
	}
}

func compareWithGeneric(t *testing.T, program, path string, steps []step) {
	generic := startGeneric(t, program)
	keelson := newPlayer(t, harness.Start(t, "--kubernetes-version=1.37", "--disable-admission-plugins=NamespaceLifecycle"))
	setup, err := parse(standIn)
	harness.Must(t, err)
	for _, s := range slices.Concat(setup.steps, steps) {
		// Keelson's writes are in force at once. What it does not give, such as a refusal by a policy, will not come from the other.
		response, body := keelson.send(s)
		if s.awaited(response, body) != nil {
			s.until = ""
		}
		got := keelson.answer(s, response, body)
		s.token = "" // its client has the only one
		// Keelson departs where kube-apiserver answers 500.
		if want := generic.play(s); got != want && !strings.HasPrefix(want, "500\n") {
			t.Errorf("%s:%d: %s %s (-generic +keelson):\n%s", path, s.line, s.method, s.path,
				cmp.Diff(strings.Split(want, "\n"), strings.Split(got, "\n")))
		}
	}
	t.Logf("compared %d steps", len(steps))
}

const standIn = `POST /apis/apiextensions.k8s.io/v1/customresourcedefinitions
show spec.names
metadata: {name: configmaps.generic.test}
spec:
  group: generic.test
  scope: Namespaced
  names: {plural: configmaps, kind: ConfigMap}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
    data: {type: object, additionalProperties: {type: string}}, immutable: {type: boolean}}}}}]

GET /apis/generic.test/v1/configmaps
until 200
`

var (
	configMapPath = regexp.MustCompile(`^/api/v1((/watch)?(/namespaces/[^/]+)?/configmaps)`)
	standInObject = regexp.MustCompile(`/configmaps/[^/?]+$`)
	// Transcripts give their custom resources groups outside k8s.io.
	groupPath   = regexp.MustCompile(`^/apis/([^/?]+\.[^/?]+)`)
	coreVersion = regexp.MustCompile(`(apiVersion"?: ?"?)v1(["]?,?\s+"?kind"?: ?"?ConfigMap|","kind":"ConfigMap)`)
)

// genericSteps returns the administrator's steps that the generic server can play.
func genericSteps(all []step) (steps []step) {
	for _, s := range all {
		group := groupPath.FindStringSubmatch(s.path)
		switch {
		case s.token != "admin":
		case slices.Contains([]string{"application/vnd.kubernetes.protobuf", "text/plain"}, s.header.Get("Content-Type")):
			// The generic server lists protobuf among the types that it accepts, and gives it no answer.
		case s.method == http.MethodPost && standInObject.MatchString(s.path): // a known departure: see docs/compatibility.md
		case configMapPath.MatchString(s.path):
			steps = append(steps, forStandIn(s))
		case group != nil && (group[1] == "apiextensions.k8s.io" || !strings.HasSuffix(group[1], ".k8s.io")):
			steps = append(steps, s)
		case strings.Contains(s.path, "watch=true&timeoutSeconds="): // which may be there to let time pass
			s.path = "/apis/generic.test/v1/namespaces/empty/configmaps?watch=true&timeoutSeconds=1"
			steps = append(steps, s)
		}
	}
	return steps
}

func forStandIn(s step) step {
	s.path = configMapPath.ReplaceAllString(s.path, "/apis/generic.test/v1$1")
	s.body = coreVersion.ReplaceAllString(s.body, "${1}generic.test/v1$2")
	// The body of a custom resource must name its kind.
	if s.method != http.MethodPost && s.method != http.MethodPut || strings.Contains(s.body, "kind") {
		return s
	}
	if before, rest, found := strings.Cut(s.body, "{"); found && (before == "" || before == "raw ") {
		s.body = before + `{"apiVersion": "generic.test/v1", "kind": "ConfigMap", ` + rest
	} else if s.body != "" && !strings.HasPrefix(s.body, "raw ") {
		s.body = "apiVersion: generic.test/v1\nkind: ConfigMap\n" + s.body
	}
	return s
}

func startGeneric(t *testing.T, program string) *player {
	var log bytes.Buffer
	cmd := exec.Command(program, t.TempDir())
	cmd.Stderr = &log
	input, err := cmd.StdinPipe()
	harness.Must(t, err)
	output, err := cmd.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = input.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("the generic server: %v\n%s", err, &log)
		}
	})
	var address struct{ URL, CA, ServerName, Token string }
	harness.Must(t, json.NewDecoder(output).Decode(&address))
	p := newPlayer(t, &harness.Server{URL: address.URL})
	p.recording = true
	p.client, err = rest.HTTPClientFor(&rest.Config{
		BearerToken: address.Token, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(address.CA), ServerName: address.ServerName},
	})
	harness.Must(t, err)
	return p
}
