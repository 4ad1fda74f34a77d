package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/test/harness"
)

// flag: lifecycle-controllers
func TestLifecycleControllers(t *testing.T) {
	t.Parallel()
	liveLives(t, harness.Start(t, "--lifecycle-controllers=all"))
}

// The same outcomes are required of the real controllers.
func TestLifecycleOfTheReference(t *testing.T) {
	if os.Getenv(harness.ReferenceVariable) == "" {
		t.Skipf("set %s to run this", harness.ReferenceVariable)
	}
	s := harness.StartReference(t)
	harness.RunReference(t, "kube-controller-manager", "--kubeconfig="+s.Kubeconfig(t, "admin"), "--secure-port=0", "--leader-elect=false",
		"--root-ca-file="+harness.File(t, "ca.crt", s.CA),
		"--controllers=garbagecollector,namespace,serviceaccount,root-ca-cert-publisher,clusterrole-aggregation,resourcequota,pvc-protection,pv-protection")
	liveLives(t, s)
}

// A life is one story's requests.
type life struct {
	*testing.T
	s *harness.Server
}

// create returns an owner reference to the new object.
func (l life) create(path, body string) string {
	l.Helper()
	response, reply := exchange(l.T, l.s, http.MethodPost, path, []byte(body))
	var created metav1.PartialObjectMetadata
	if err := json.Unmarshal(reply, &created); err != nil || response.StatusCode != http.StatusCreated {
		l.Fatalf("creating %s gave %s", body, reply)
	}
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q,"blockOwnerDeletion":true}`, created.APIVersion, created.Kind, created.Name, created.UID)
}

func (l life) configMap(name, finalizers string, owners ...string) string {
	return l.create(configMapsPath, fmt.Sprintf(`{"metadata":{"name":%q,"finalizers":[%s],"ownerReferences":[%s]}}`, name, finalizers, strings.Join(owners, ",")))
}

func (l life) delete(path string) {
	expectAnswer(l.T, l.s, http.MethodDelete, path, nil, http.StatusOK, "")
}

func (l life) patch(path, patch string) {
	mergePatch(l.T, l.s, path, "%s", patch)
}

// await waits until the answer at a path has each text, or lacks it if it begins with "!".
func (l life) await(path string, texts ...string) {
	l.Helper()
	harness.Eventually(l, func() error {
		_, response := exchange(l.T, l.s, http.MethodGet, path, nil)
		for _, text := range texts {
			if bare, absent := strings.CutPrefix(text, "!"); strings.Contains(string(response), bare) == absent {
				return fmt.Errorf("%s does not meet %s: %s", path, text, response)
			}
		}
		return nil
	})
}

func liveLives(t *testing.T, s *harness.Server) {
	const gone, hold, release = `"reason":"NotFound"`, `"example.test/hold"`, `{"metadata":{"finalizers":null}}`
	const maps, inDefault = configMapsPath + "/", "/api/v1/namespaces/default/"
	for name, story := range map[string]func(l life){
		"background": func(l life) {
			owner, other := l.configMap("owner", ""), l.configMap("other", "")
			l.configMap("grandchild", "", l.configMap("child", "", owner))
			l.configMap("shared", "", owner, other)
			l.delete(maps + "owner")
			l.await(maps+"grandchild", gone)
			l.await(maps+"shared", `"name":"other"`, `!"name":"owner"`)
		},
		"foreground": func(l life) {
			l.configMap("slow", hold, l.configMap("middle", "", l.configMap("first", "")))
			l.delete(maps + "first?propagationPolicy=Foreground")
			l.await(maps+"slow", "deletionTimestamp")
			l.await(maps+"first", "foregroundDeletion")
			l.patch(maps+"slow", release)
			l.await(maps+"first", gone)
		},
		"cycle": func(l life) {
			egg := l.configMap("egg", "", l.configMap("hen", ""))
			l.patch(maps+"hen", `{"metadata":{"ownerReferences":[`+egg+`]}}`)
			l.delete(maps + "hen?propagationPolicy=Foreground")
			l.await(maps+"hen", gone)
			l.await(maps+"egg", gone)
		},
		"orphan": func(l life) {
			l.configMap("orphan", "", l.configMap("parent", ""))
			l.delete(maps + "parent?propagationPolicy=Orphan")
			l.await(maps+"parent", gone)
			l.await(maps+"orphan", `"name":"orphan","namespace"`, "!ownerReferences")
		},
		"custom resources": func(l life) {
			l.create(definitionsPath, string(widgetDefinition(`{"strategy": "None"}`)))
			l.await(widgetsV1, "WidgetList")
			widget := l.create(widgetsV1, string(widgetJSON("v1", `"name":"a","ownerReferences":[`+l.configMap("maker", "")+`]`, "")))
			l.configMap("part", "", widget)
			l.delete(maps + "maker")
			l.await(maps+"part", gone)
		},
		"namespace": func(l life) {
			const path = "/api/v1/namespaces/brief"
			l.create("/api/v1/namespaces", `{"metadata":{"name":"brief"}}`)
			l.await(path+"/serviceaccounts/default", "!"+gone)
			l.await(path+"/configmaps/kube-root-ca.crt", "BEGIN CERTIFICATE", "No other usage is guaranteed across distributions of Kubernetes clusters.")
			l.create(path+"/secrets", `{"metadata":{"name":"held","finalizers":[`+hold+`]}}`)
			l.delete(path)
			l.await(path, "Some resources are remaining: secrets. has 1 resource instances", "All legacy kube types successfully parsed",
				"Some content in the namespace has finalizers remaining: example.test/hold in 1 resource instances",
				"All content successfully deleted, may be waiting on finalization", "All resources successfully discovered")
			l.patch(path+"/secrets/held", release)
			l.await(path, gone)
		},
		"aggregation": func(l life) {
			const roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles"
			l.create(roles, `{"metadata":{"name":"toys","labels":{"rbac.authorization.k8s.io/aggregate-to-view":"true"}},
				"rules":[{"apiGroups":["example.test"],"resources":["toys"],"verbs":["get"]}]}`)
			l.await(roles+"/admin", `"toys"`, `"secrets"`)
			l.delete(roles + "/toys")
			l.await(roles+"/view", `!"toys"`, `"pods"`)
		},
		"quota": func(l life) {
			const path = "/api/v1/namespaces/kube-public/"
			l.create(path+"secrets", `{"metadata":{"name":"a"}}`)
			l.create(path+"resourcequotas", `{"metadata":{"name":"q"},"spec":{"hard":{"secrets":"1"}}}`)
			l.await(path+"resourcequotas/q", `"status":{"hard":{"secrets":"1"},"used":{"secrets":"1"}}`)
			l.delete(path + "secrets/a")
			l.await(path+"resourcequotas/q", `"used":{"secrets":"0"}`)
		},
		"claim in use": func(l life) {
			l.await(inDefault+"serviceaccounts/default", "!"+gone)
			for _, name := range []string{"used", "unused"} {
				l.create(inDefault+"persistentvolumeclaims", `{"metadata":{"name":"`+name+`"},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}}`)
			}
			l.create(inDefault+"pods", `{"metadata":{"name":"user"},"spec":{"nodeName":"n","containers":[{"name":"c","image":"i"}],
				"volumes":[{"name":"v","persistentVolumeClaim":{"claimName":"used"}}]}}`)
			l.delete(inDefault + "persistentvolumeclaims")
			l.await(inDefault+"persistentvolumeclaims/unused", gone)
			l.await(inDefault+"persistentvolumeclaims/used", "kubernetes.io/pvc-protection")
			l.delete(inDefault + "pods/user?gracePeriodSeconds=0")
			l.await(inDefault+"persistentvolumeclaims/used", gone)
		},
	} {
		t.Run(name, func(t *testing.T) { story(life{t, s}) })
	}
}
