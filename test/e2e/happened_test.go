package e2e

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/storage/history"
	"github.com/keelson/keelson/test/harness"
)

func openShop(t *testing.T, flags ...string) colleague {
	_, kubeconfig := startCommand(t, t.TempDir(), append(flags, "--secure-port=0")...)
	admin := newColleague(t, kubeconfig)
	admin.do("create namespace shop")
	return admin
}

func TestWhatHappenedToARollout(t *testing.T) {
	t.Parallel()
	admin := openShop(t, "--simulate=all")
	ada := admin.add("ada", "*", "deployments,configmaps,secrets")
	ada.do("create deployment web -nshop --image=web:1")
	ada.do("create secret generic db -nshop --from-literal=password=hunter1")
	ada.do(`patch secret db -nshop -p {"stringData":{"password":"hunter2"}}`)
	admin.do("create configmap elsewhere")
	admin.do("set image deployment/web -nshop web=web:2")
	admin.do("rollout status deployment/web -nshop")

	all := admin.expect("history -nshop --since=10m",
		`^TIME .* ada +create +deployment.apps/web +added\n.* secret/db +data.password\n.* admin +patch +deployment.apps/web +spec.template.spec.containers\[0\].image\n.* pod/web-`)
	if strings.Contains(all, "elsewhere") || strings.Contains(all, "event.events") {
		t.Errorf("it lists too much:\n%s", all)
	}
	admin.expect("history -nshop --user=ada", `^TIME[^\n]*\n([^\n]* ada [^\n]*\n){3}$`)
	admin.expect("history cm,ns -A --user=admin", `- +namespace/shop .* default +configmap/elsewhere +added\n$`)
	admin.expect("history -nshop --since=2999-01-01T00:00:00Z", `^No changes found`)
	admin.expect("history secrets -nshop --diff", `-  password: \(masked value 1\)\n\+  password: \(masked value 2\)`)
	var changes history.Changes
	harness.Must(t, json.Unmarshal([]byte(admin.expect("history secrets -nshop -ojson", "masked")), &changes))
	admin.expect(fmt.Sprint("history secret/db -nshop --since=", changes.Writes[0].Revision.Revision), `^TIME[^\n]*\n[^\n]*data.password\n@@`)
	ada.expect("history -nshop", `deployment.apps/web.*Left out, since you may not`)

	page := filepath.Join(t.TempDir(), "page.html")
	admin.expect("timeline -nshop -o "+page, `has \d+ changes`)
	written, err := os.ReadFile(page)
	harness.Must(t, err)
	if text := string(written); !strings.Contains(text, "masked value 2") || !strings.Contains(text, `"type":"EVENT"`) || strings.Contains(text, "aHVudGVy") {
		t.Errorf("the page should have Events and a masked Secret:\n%s", text)
	}
	admin.expect("timeline deploy,rs,pods -nshop -ojson", `"name": "web",\s+"depth": 0.*"replicaset.apps".*"depth": 1.*"pod".*"depth": 2`)

	// The controllers have written the Deployment's status and annotations since.
	const image = "get deployment/web -nshop -ojsonpath={.spec.template.spec.containers[0].image}"
	ada.expect("undo deploy/web -nshop --dry-run", `^undoing [^\n]* patch by admin\n@@.*-      - image: web:2\n\+      - image: web:1\n.*\(dry run\)`)
	ada.kubectl.Expect("web:2", strings.Fields(image)...)
	ada.expect("undo deploy/web -nshop", `deployment.apps/web restored`)
	ada.kubectl.Expect("web:1", strings.Fields(image)...)
	admin.expect("history deploy -nshop --user=ada --last=1", `ada +update +deployment.apps/web`)

	ada.do("delete secret db -nshop")
	ada.expect("undo secret/db -nshop", `delete by ada.*\+  password: \(masked value 2\).*secret/db recreated`)
	ada.kubectl.Expect("aHVudGVyMg==", "get", "secret/db", "-nshop", "-oyaml")
	first := fmt.Sprint("undo secret/db -nshop -ojson --to=", changes.Writes[0].Revision.Revision)
	ada.expect(first, `"outcome": "restored"`)
	ada.expect(first, `"outcome": "unchanged"`)
	ada.kubectl.Expect("aHVudGVyMQ==", "get", "secret/db", "-nshop", "-oyaml")

	nobody, reader := admin.add("nobody", "", ""), admin.add("reader", "get,list", "secrets")
	for _, command := range []string{"history", "history -f", "history secrets", "history secret/db --since=1h", "timeline -o-", "undo secret/db"} {
		nobody.expectFailure(command+" -nshop", `^keelson: [^\n]*is forbidden[^\n]*\n$`)
		reader.expectFailure(command+" -nshop", `^keelson: [^\n]*is forbidden[^\n]*\n$`)
	}
	ada.expectFailure("history -A", "is forbidden")
	ada.expectFailure("history deploy,pods -nshop", "pods is forbidden")
	admin.add("watcher", "get,watch", "secrets").expectFailure("undo secret/db -nshop", "cannot update")
}

func TestUndoBringsBackWhatWasDeleted(t *testing.T) {
	t.Parallel()
	admin := openShop(t, "--simulate=all")
	admin.do("create job once -nshop --image=once")
	admin.do("create deployment web -nshop --image=web:1")
	admin.do("create service clusterip web -nshop --tcp=80")
	admin.do("rollout status deployment/web -nshop")
	admin.expectFailure("undo deploy/web -nshop", "has not been changed since it was made")
	pod, err := admin.kubectl.Try("get", "pods", "-nshop", "-lapp=web", "-oname")
	harness.Must(t, err)
	admin.do("delete job/once deployment/web service/web -nshop --cascade=foreground")
	admin.expectFailure("undo deploy/web -nshop --to=0s", `did not exist.*--to=\d+`)
	admin.expect("undo -nshop "+pod, `owner replicaset.apps/web-\S+ is gone.*recreated`)
	for _, object := range []string{"job/once", "deployment/web", "service/web"} {
		if out := admin.expect("undo -nshop "+object, "recreated"); strings.Contains(out, "foregroundDeletion") {
			t.Errorf("it came back as it was during its deletion:\n%s", out)
		}
	}
	admin.do("rollout status deployment/web -nshop")
	admin.expectFailure("undo service/web -nshop", "since it was made again")
	admin.do(`patch service web -nshop -p {"metadata":{"finalizers":["example.test/hold"]}}`)
	admin.do("delete service web -nshop --wait=false")
	admin.expectFailure("undo service/web -nshop", "is being deleted")
	admin.expectFailure("undo service/absent -nshop", "no retained revision")
	admin.expectFailure("undo services", "name one object")
}

func TestHistoryFollowsThroughAHost(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, host := startCommand(t, dir, "host", "--data-dir="+dir, "--secure-port=0", "--allow-egress=none")
	expectRun(t, true, "is ready", "cluster", "create", "main", "--kubeconfig="+host)
	admin := newColleague(t, harness.File(t, "main", []byte(outputOf(t, "cluster", "kubeconfig", "main", "--kubeconfig="+host))))
	admin.do("create configmap a")
	following := program(t, dir, "keelson", "history", "--follow", "--user=admin", "-ojson", "--kubeconfig="+admin.kubeconfig)
	out, err := following.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, following.Start())
	t.Cleanup(func() { _ = following.Wait() })
	lines := json.NewDecoder(out)
	expectNext := func(want string) {
		t.Helper()
		var w history.Write
		harness.Must(t, lines.Decode(&w))
		if got := w.Subject() + " " + w.Summary(); got != want {
			t.Fatalf("it lists %s, want %s", got, want)
		}
	}
	expectNext("configmap/a added")
	admin.do("label configmap a colour=blue")
	expectNext("configmap/a metadata.labels.colour")
	admin.expect("undo cm/a", "restored")
	expectNext("configmap/a metadata.labels.colour")
	admin.do("create -f " + harness.File(t, "crd.json", widgetDefinition(`{"strategy":"None"}`)))
	admin.do("wait crd --all --for=condition=Established")
	admin.do("create -f " + harness.File(t, "widget.json", widgetJSON("v1", `"name":"w"`, `"size":1`)))
	expectNext("widget.example.test/w added")
	admin.expect("timeline -o-", `^<!doctype html>.*"widget.example.test"`)
}

func TestAFormerNamespacesChangesNeedClusterWideRights(t *testing.T) {
	t.Parallel()
	admin := openShop(t)
	admin.do("create configmap former -nshop")
	admin.do("delete namespace shop")
	admin.do("create namespace shop")
	tenant := admin.add("tenant", "*", "configmaps")
	tenant.do("create configmap present -nshop")
	for _, command := range []string{"history -nshop", "history cm -nshop --since=1", "history cm -nshop --since=1h -ojson", "timeline -nshop -ojson"} {
		admin.expect(command, "former")
		if out := tenant.expect(command, "present"); strings.Contains(out, "former") {
			t.Errorf("keelson %s shows the former namespace:\n%s", command, out)
		}
	}
	tenant.expectFailure("undo cm/former -nshop", "no retained revision")
}

func TestChangesSayWhatIsGone(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--history-size=128Ki")
	create(t, s, configMapsPath, `{"metadata":{"name":"a"}}`)
	for range 50 {
		noise := make([]byte, 4000) // so that no revision can be kept as a small delta
		_, _ = rand.Read(noise)     // which never fails
		mergePatch(t, s, configMapsPath+"/a", `{"data":{"k":"%x"}}`, noise)
	}
	admin := newColleague(t, s.Kubeconfig(t, "admin"))
	admin.expect("history cm", `configmap/a +data.k\nChanges before \S+ may be missing, of configmaps`)
	admin.expect("history cm --since="+resourceVersionOf(t, s, configMapsPath), `^No changes found.\n$`)
	admin.expectFailure("history cm/a/b --since=1m", "cannot be a name")
	admin.expectFailure("undo cm/a --to=2", "does not reach back")
}

func TestAListsHistoryKeepsToTheNameThatWasAllowed(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	create(t, s, configMapsPath, `{"metadata":{"name":"mine"}}`)
	create(t, s, configMapsPath, `{"metadata":{"name":"theirs"}}`)
	const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/default/"
	create(t, s, rbac+"roles", `{"metadata":{"name":"r"},"rules":[{"apiGroups":[""],"resources":["configmaps"],"resourceNames":["mine"],"verbs":["list","watch"]}]}`)
	create(t, s, rbac+"rolebindings", `{"metadata":{"name":"r"},"roleRef":{"kind":"Role","name":"r"},"subjects":[{"kind":"User","name":"ada"}]}`)
	const mine = "?fieldSelector=metadata.name%3Dmine"
	for query, want := range map[string]string{
		"": "forbidden", mine: `"name":"mine"`, mine + "&labelSelector=a": "only by metadata.name", mine + ",a%3Db": "only by metadata.name",
		mine + "&afterRevision=-1": "must be a revision", mine + "&sinceTime=noon": "must be a time",
	} {
		if got := answerTo(t, s, "ada", http.MethodGet, configMapsPath+query, history.MediaType); !strings.Contains(got, want) || strings.Contains(got, "theirs") {
			t.Errorf("%q is answered with %s, want %s", query, got, want)
		}
	}
}
