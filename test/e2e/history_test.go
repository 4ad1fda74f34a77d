package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/storage/history"
	"github.com/keelson/keelson/test/harness"
)

// expectHistory runs the command, and returns all that it prints, which must match a pattern.
func expectHistory(t *testing.T, kubeconfig string, succeeds bool, pattern string, args ...string) string {
	t.Helper()
	out, err := program(t, t.TempDir(), "keelson", append([]string{"history", "--kubeconfig=" + kubeconfig}, args...)...).CombinedOutput()
	if (err == nil) != succeeds || !regexp.MustCompile("(?s)"+pattern).Match(out) {
		t.Errorf("keelson history %v (%v) does not print %q:\n%s", args, err, pattern, out)
	}
	return string(out)
}

// flag: data-dir
func TestHistoryOfADeletedObjectAfterARestart(t *testing.T) {
	t.Parallel()
	embedded := []string{"--storage-backend=embedded", "--data-dir=" + t.TempDir()}
	s := harness.Start(t, embedded...)
	const deployments = "/apis/apps/v1/namespaces/shop/deployments"
	create(t, s, "/api/v1/namespaces", `{"metadata":{"name":"shop"}}`)
	create(t, s, deployments, `{"metadata":{"name":"web"},"spec":{"selector":{"matchLabels":{"a":"b"}},
		"template":{"metadata":{"labels":{"a":"b"}},"spec":{"containers":[{"name":"web","image":"web:1"}]}}}}`)
	mergePatch(t, s, deployments+"/web/scale", `{"spec":{"replicas":3}}`)
	expectAnswer(t, s, http.MethodDelete, deployments+"/web", nil, http.StatusOK, "")
	harness.Must(t, s.Stop())
	admin := harness.Start(t, embedded...).Kubeconfig(t, "admin")

	out := expectHistory(t, admin, true,
		`^revision \d+  added  20\S+  create by admin\n.*modified.*patch by admin\n.*-  replicas: 1\n\+  replicas: 3\n.*deleted.*delete by admin\n`,
		"deployment/web", "-n", "shop")
	if strings.Contains(out, "\x1b") || strings.Contains(out, "managedFields") || strings.Contains(out, "gone") {
		t.Errorf("it printed:\n%s", out)
	}
	var h history.History
	harness.Must(t, json.Unmarshal([]byte(expectHistory(t, admin, true, "", "deploy.apps", "web", "-nshop", "-ojson")), &h))
	if len(h.Revisions) != 3 {
		t.Fatalf("got %+v", h)
	}
	expectHistory(t, admin, true, `^apiVersion: apps/v1\n.*replicas: 1\n`, "deployments/web", "-nshop", fmt.Sprint("--at=", h.Revisions[0].Revision))
	expectHistory(t, admin, true, `"replicas": 3`, "deploy/web", "-nshop", "-ojson", "--at="+h.Revisions[1].Time.Format("2006-01-02T15:04:05.000000000Z"))
	expectHistory(t, admin, false, `did not exist.*deleted it`, "deploy/web", "-nshop", "--at=0s")
	expectHistory(t, admin, false, `"web" in the namespace "default" does not exist`, "deploy/web")
	expectHistory(t, admin, true, `create by admin`, "ns/shop", "-nelsewhere")
	expectHistory(t, admin, false, `no resource type "gizmo"`, "gizmo/web")
	expectHistory(t, admin, false, `cannot be watched`, "componentstatus/etcd-0")
	expectHistory(t, admin, false, `cannot be a name`, "deploy/web/scale")
}

func TestHistoryOfCustomResourcesAndSecrets(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	admin := s.Kubeconfig(t, "admin")
	create(t, s, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "%s", widgetDefinition(`{"strategy":"None"}`))
	const widgets, secrets = "/apis/example.test/v1/namespaces/default/widgets", "/api/v1/namespaces/default/secrets"
	awaitAnswer(t, s, widgets, "WidgetList")
	create(t, s, widgets, "%s", widgetJSON("v1", `"name":"w"`, `"size":1`))
	mergePatch(t, s, widgets+"/w", `{"spec":{"size":2}}`)
	expectHistory(t, admin, true, `-  size: 1\n\+  size: 2\n$`, "widgets.v1.example.test/w")
	expectHistory(t, admin, true, `\+apiVersion: example.test/v2\n`, "widget/w")

	create(t, s, secrets, `{"metadata":{"name":"s","annotations":{"kubectl.kubernetes.io/last-applied-configuration":"aHVudGVy"}},
		"data":{"kept":"aHVudGVy","changed":"aHVudGVy"}}`)
	mergePatch(t, s, secrets+"/s", `{"data":{"changed":"aHVudGVyMg=="}}`)
	for form, want := range map[string]string{
		"--last=1": `-  changed: \(masked value 1\)\n\+  changed: \(masked value 2\)\n   kept:`, "-ojson": "masked", "--at=0s": "masked",
	} {
		if out := expectHistory(t, admin, true, want, "secret/s", form); strings.Contains(out, "aHVudGVy") {
			t.Errorf("%s shows a value:\n%s", form, out)
		}
	}
	expectHistory(t, admin, true, `\+  changed: aHVudGVyMg==`, "secret/s", "--show-secrets")
}

func TestHistorySaysWhatIsGone(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--history-size=2Ki")
	create(t, s, configMapsPath, `{"metadata":{"name":"a"}}`)
	for i := range 10 {
		mergePatch(t, s, configMapsPath+"/a", `{"data":{"k":"v%d"}}`, i)
	}
	admin := s.Kubeconfig(t, "admin")
	expectHistory(t, admin, true, `^revision \d+  existing\n.*k: v9\n.*Older revisions are gone.*1h0m0s or 2Ki`, "cm/a")
	expectHistory(t, admin, false, `does not reach back to revision 2:`, "cm/a", "--at=2")
}

func TestHistoryNeedsGetAndWatch(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "audit.log")
	s := harness.Start(t, "--audit-log-path="+log,
		auditPolicy(t, "rules: [{level: Metadata, verbs: [get], resources: [{resources: [configmaps]}], omitStages: [RequestReceived]}]"))
	create(t, s, configMapsPath, `{"metadata":{"name":"a"}}`)
	const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/"
	for user, verbs := range map[string]string{"getter": `"get","list"`, "watcher": `"watch"`, "both": `"get","watch"`} {
		create(t, s, rbac+"roles", `{"metadata":{"name":%q},"rules":[{"apiGroups":[""],"resources":["configmaps"],"resourceNames":["a"],"verbs":[%s]}]}`, user, verbs)
		create(t, s, rbac+"rolebindings", `{"metadata":{"name":%q},"roleRef":{"kind":"Role","name":%[1]q},"subjects":[{"kind":"User","name":%[1]q}]}`, user)
	}
	for _, c := range []struct{ user, name, want string }{
		{"getter", "a", "cannot watch"}, {"watcher", "a", "cannot get"}, {"both", "b", "cannot get"}, {"both", "a", "<nil>"},
	} {
		config := s.Config("admin")
		config.Impersonate = rest.ImpersonationConfig{UserName: c.user}
		client, err := history.NewClient(config)
		harness.Must(t, err)
		resources, err := client.Resources(t.Context())
		harness.Must(t, err)
		configMaps, err := resources.Find("cm")
		harness.Must(t, err)
		if _, err := client.Fetch(t.Context(), configMaps, "default", c.name); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s, for %s: %v, want %s", c.user, c.name, err, c.want)
		}
	}
	text, events := awaitAuditLog(t, log, 4)
	if strings.Count(text, `"keelson/history-decision":"forbid"`) != 1 {
		t.Errorf("the audit log should have one refusal of watch:\n%s", text)
	}
	for _, e := range events {
		if e.ResponseStatus.Code == http.StatusOK && e.Annotations["keelson/history"] == "true" && e.ImpersonatedUser.Username == "both" {
			return
		}
	}
	t.Errorf("the audit log does not have the reading:\n%s", text)
}

func TestHistoryOnKubeAPIServer(t *testing.T) {
	if os.Getenv(harness.ReferenceVariable) == "" {
		t.Skip(harness.ReferenceVariable + " is not set")
	}
	t.Parallel()
	admin := harness.StartReference(t).Kubeconfig(t, "admin")
	for _, object := range []string{"ns/default", "deployment/absent"} {
		expectHistory(t, admin, false, "is not keelson, and keeps no history", object)
	}
}
