package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/storage/history"
	"github.com/keelson/keelson/test/harness"
)

const shop, shopSecrets = "/api/v1/namespaces/shop", "/api/v1/namespaces/shop/secrets"

// grantIn gives a user verbs on Secrets and Namespaces in a namespace, or everywhere if that is "".
func grantIn(t *testing.T, s *harness.Server, namespace, user string, verbs ...string) {
	t.Helper()
	const rbac = "/apis/rbac.authorization.k8s.io/v1/"
	bindings := rbac + "clusterrolebindings"
	if namespace != "" {
		bindings = rbac + "namespaces/" + namespace + "/rolebindings"
	}
	create(t, s, rbac+"clusterroles", `{"metadata":{"name":%q},"rules":[{"apiGroups":[""],"resources":["secrets","namespaces"],"verbs":["%s"]}]}`,
		user, strings.Join(verbs, `","`))
	create(t, s, bindings, `{"metadata":{"name":%q},"roleRef":{"kind":"ClusterRole","name":%[1]q},"subjects":[{"kind":"User","name":%[1]q}]}`, user)
}

func answerTo(t *testing.T, s *harness.Server, user, method, path, accept string) string {
	t.Helper()
	var options []byte
	if method == http.MethodDelete {
		options = []byte(`{"dryRun":["All"]}`)
	}
	_, body := exchange(t, s, method, path, options, "Impersonate-User", user, "Accept", accept)
	return string(body)
}

func resourceVersionOf(t *testing.T, s *harness.Server, path string) string {
	t.Helper()
	var obj metav1.PartialObjectMetadata
	_, body := exchange(t, s, http.MethodGet, path, nil)
	harness.Must(t, json.Unmarshal(body, &obj))
	return obj.ResourceVersion
}

func TestAFormerNamespaceNeedsClusterWideRights(t *testing.T) {
	t.Parallel()
	embedded := []string{"--storage-backend=embedded", "--data-dir=" + t.TempDir()}
	s := harness.Start(t, embedded...)
	create(t, s, "/api/v1/namespaces", `{"metadata":{"name":"shop","annotations":{"a":%q}}}`, secretValue)
	create(t, s, shopSecrets, `{"metadata":{"name":"db"},"data":{"k":%q}}`, secretValue)
	former := resourceVersionOf(t, s, shopSecrets)
	expectAnswer(t, s, http.MethodDelete, shop, nil, http.StatusOK, "")
	expectAnswer(t, s, http.MethodDelete, shopSecrets, nil, http.StatusOK, "")
	expectAnswer(t, s, http.MethodPut, shop+"/finalize", []byte(`{"metadata":{"name":"shop","annotations":{"a":"`+secretValue+`"}}}`), http.StatusOK, "")
	create(t, s, "/api/v1/namespaces", `{"metadata":{"name":"shop"}}`)
	present := resourceVersionOf(t, s, shop)
	create(t, s, shopSecrets, `{"metadata":{"name":"db"},"data":{"k":"bWluZQ=="}}`)
	mergePatch(t, s, shop, `{"metadata":{"labels":{"a":"b"}}}`)
	grantIn(t, s, "shop", "tenant", "get", "list", "watch", "deletecollection")
	grantIn(t, s, "", "operator", "get", "list", "watch", "deletecollection")
	harness.Must(t, s.Stop())
	s = harness.Start(t, embedded...)

	const inJSON, watchFrom = "application/json", "?watch=1&timeoutSeconds=1&resourceVersion="
	exact := "?resourceVersionMatch=Exact&resourceVersion=" + former
	token := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"v":"meta.k8s.io/v1","rv":%s,"start":"/a"}`, former))
	for _, c := range []struct{ method, path, accept, tenantSees string }{
		{http.MethodGet, shopSecrets + "/db", history.MediaType, "bWluZQ=="},
		{http.MethodGet, shop, history.MediaType, "ADDED"},
		{http.MethodGet, shopSecrets + watchFrom + "1", inJSON, "Expired"},
		{http.MethodGet, "/api/v1/watch/namespaces/shop" + watchFrom + "1", inJSON, "Expired"},
		{http.MethodGet, shopSecrets + exact, inJSON, "Expired"},
		{http.MethodGet, shopSecrets + "?limit=5&resourceVersion=" + former, inJSON, "Expired"},
		{http.MethodGet, shopSecrets + "?continue=" + token, inJSON, "Expired"},
		{http.MethodDelete, shopSecrets + exact, inJSON, "Expired"},
	} {
		if got := answerTo(t, s, "tenant", c.method, c.path, c.accept); strings.Contains(got, secretValue) || !strings.Contains(got, c.tenantSees) {
			t.Errorf("%s %s shows the tenant %s", c.method, c.path, got)
		}
		if got := answerTo(t, s, "operator", c.method, c.path, c.accept); !strings.Contains(got, secretValue) {
			t.Errorf("%s %s shows the operator only %s", c.method, c.path, got)
		}
	}
	if got := answerTo(t, s, "tenant", http.MethodGet, shopSecrets+watchFrom+present, inJSON); !strings.Contains(got, "bWluZQ==") {
		t.Errorf("a watch from the namespace's creation shows %s", got)
	}
}

func TestAFirstTenantWatchesFromBeforeTheNamespace(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	before := resourceVersionOf(t, s, shopSecrets)
	create(t, s, configMapsPath, `{"metadata":{"name":"between"}}`)
	create(t, s, "/api/v1/namespaces", `{"metadata":{"name":"shop"}}`)
	create(t, s, shopSecrets, `{"metadata":{"name":"db"}}`)
	grantIn(t, s, "shop", "tenant", "watch")
	got := answerTo(t, s, "tenant", http.MethodGet, shopSecrets+"?watch=1&timeoutSeconds=1&resourceVersion="+before, "application/json")
	if !strings.Contains(got, "ADDED") {
		t.Errorf("the watch shows %s", got)
	}
}

func TestHistoryShowsAReplacedFirstStateOnlyWithList(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--history-size=16Ki")
	create(t, s, secretsPath, `{"metadata":{"name":"db"},"data":{"k":%q}}`, secretValue)
	grantIn(t, s, "default", "watcher", "get", "watch")
	grantIn(t, s, "default", "lister", "get", "watch", "list")
	for i := range 200 { // which push the Secret's creation out of the history
		create(t, s, secretsPath, `{"metadata":{"name":"other-%d"}}`, i)
	}
	expect := func(user string, shown bool) {
		t.Helper()
		got := answerTo(t, s, user, http.MethodGet, secretsPath+"/db", history.MediaType)
		if !strings.Contains(got, "EXISTING") || strings.Contains(got, secretValue) != shown {
			t.Errorf("%s, who is to see the first value: %v, gets %s", user, shown, got)
		}
	}
	expect("watcher", true)
	mergePatch(t, s, secretsPath+"/db", `{"data":{"k":"bmV3"}}`)
	expect("watcher", false)
	expect("lister", true)
}
