package keelsontest_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/keelsontest"
)

const webPod = "/api/v1/namespaces/default/pods/web"

// startWithPod simulates everything, and runs the Pod web behind the Service web.
func startWithPod(t *testing.T, options keelsontest.Options) *keelsontest.Env {
	options.Simulate = []string{"all"}
	options.Flags = append(options.Flags, "--service-cluster-ip-range=127.77.0.0/24")
	env := keelsontest.Start(t, options)
	createJSON(t, env, "pods", "default", `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"web","labels":{"app":"web"}},
		"spec":{"containers":[{"name":"main","image":"app:1","resources":{"requests":{"cpu":"250m"}}}]}}`)
	createJSON(t, env, "services", "default", `{"apiVersion":"v1","kind":"Service","metadata":{"name":"web"},"spec":{"selector":{"app":"web"},"ports":[{"port":443}]}}`)
	env.Settle(t)
	return env
}

func createJSON(t *testing.T, env *keelsontest.Env, resource, namespace, text string) {
	t.Helper()
	var obj unstructured.Unstructured
	check(t, obj.UnmarshalJSON([]byte(text)))
	check(t, open(t, env.Config(), obj.GetAPIVersion(), resource, namespace).create(&obj))
}

// expectAnswer requires that the answer to a GET has a text, whatever its code, and returns the answer.
func expectAnswer(t *testing.T, env *keelsontest.Env, path, text string) string {
	t.Helper()
	client, err := rest.HTTPClientFor(env.Config())
	check(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, env.Config().Host+path, nil)
	check(t, err)
	response, err := client.Do(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	if !strings.Contains(string(body), text) {
		t.Errorf("%s lacks %q: %s", path, text, body)
	}
	return string(body)
}

// flag: simulated-nodes
// flag: simulated-pod-rules
func TestSimulatedNodesAnswer(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "rules.yaml")
	check(t, os.WriteFile(file, []byte("rules:\n- image: app:*\n  logs: |\n    first\n    second\n"), 0o600))
	env := startWithPod(t, keelsontest.Options{Flags: []string{"--simulated-nodes=4", "--simulated-pod-rules=" + file}})
	for path, text := range map[string]string{
		"/api/v1/nodes/node-4":                      "KubeletReady",
		"/api/v1/nodes/node-5":                      "not found",
		webPod + "/log":                             "first\nsecond\n",
		webPod + "/log?previous=true":               "previous terminated container",
		"/apis/metrics.k8s.io/v1beta1/pods":         `"cpu":"250m"`,
		"/apis/metrics.k8s.io/v1beta1/nodes/node-1": `"cpu":"250m"`,
		webPod + "/exec?command=true&stdout=true":   "nothing runs",
		"/api/v1/nodes/node-1/proxy/":               "nothing runs",
	} {
		expectAnswer(t, env, path, text)
	}
	if tail := expectAnswer(t, env, webPod+"/log?tailLines=1&limitBytes=3", "sec"); tail != "sec" {
		t.Errorf("the end of the log is %q", tail)
	}
}

func TestWebhookOnASimulatedPodFails(t *testing.T) {
	t.Parallel()
	env := startWithPod(t, keelsontest.Options{})
	createJSON(t, env, "validatingwebhookconfigurations", "", `{"apiVersion":"admissionregistration.k8s.io/v1","kind":"ValidatingWebhookConfiguration",
		"metadata":{"name":"web"},"webhooks":[{"name":"web.example.test","admissionReviewVersions":["v1"],"sideEffects":"None",
		"clientConfig":{"service":{"namespace":"default","name":"web"}},
		"rules":[{"apiGroups":[""],"apiVersions":["v1"],"resources":["configmaps"],"operations":["CREATE"]}]}]}`)
	refused(t, configMaps(t, env).create(named("a")), "the Pods of service default/web are simulated")
}

func TestForkCarriesOnWithItsOwnRulesAndNodes(t *testing.T) {
	t.Parallel()
	origin := startWithPod(t, keelsontest.Options{PodRules: []keelson.PodRule{{Name: "w*", Outcome: "Unready"}}})
	expectAnswer(t, origin, webPod, `"ready":false`)
	origin.SetPodRules(t, keelson.PodRule{Labels: map[string]string{"app": "web"}, Logs: "mended"})
	origin.StopNode(t, "node-1")

	fork := origin.Fork(t)
	expectAnswer(t, fork, webPod+"/log", "is stopped")
	fork.StartNode(t, "node-1")
	expectAnswer(t, fork, webPod+"/log", "mended")
	fork.SetPodRules(t, keelson.PodRule{Namespace: "default", Outcome: "OOMKill"})
	expectAnswer(t, fork, webPod, "OOMKilled")

	expectAnswer(t, origin, "/api/v1/nodes/node-1", "NodeStatusUnknown")
	origin.StartNode(t, "node-1")
	expectAnswer(t, origin, webPod, `"ready":true`)

	check(t, open(t, origin.Config(), "v1", "nodes", "").remove("node-2"))
	origin.StartNode(t, "node-2")
	expectAnswer(t, origin, "/api/v1/nodes/node-2", "KubeletReady")

	refused(t, failureOf(t, func(tb testing.TB) { fork.StopNode(tb, "node-9") }), `no simulated node "node-9"`)
	refused(t, failureOf(t, func(tb testing.TB) { fork.SetPodRules(tb, keelson.PodRule{ExitCode: 1}) }), "needs the outcome Exit")
	_, err := keelsontest.New(keelsontest.Options{PodRules: []keelson.PodRule{{Outcome: "Run"}}})
	refused(t, err, `the part "nodes" is not simulated`)
}
