package keelsontest_test

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/config/files"
	"github.com/keelson/keelson/keelsontest"
)

func TestSources(t *testing.T) {
	const script = "#!/bin/sh\n[ \"$3\" = overlay ] || { echo no such folder >&2; exit 1; }\necho '{apiVersion: v1, kind: ConfigMap, metadata: {name: built}}'\n"
	t.Setenv("PATH", filepath.Dir(write(t, "kustomize", script)))
	data, err := os.ReadFile(shop.Manifests[0])
	check(t, err)
	env, err := keelsontest.New(keelsontest.Options{CRDs: shop.CRDs, Sources: keelsontest.Sources{Data: [][]byte{data}}})
	check(t, err)
	defer env.Close()
	second := widget("second", 2)
	second.SetNamespace("shop")
	check(t, env.TryApply(keelsontest.Sources{Kustomize: []string{"overlay"}, Objects: []runtime.Object{
		second, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "typed"}},
	}}))
	check(t, env.TrySettle())
	check(t, widgets(t, env).find("first"))
	check(t, widgets(t, env).find("second"))
	check(t, configMaps(t, env).find("typed"))
	check(t, configMaps(t, env).find("built"))

	for want, sources := range map[string]keelsontest.Sources{
		"no such folder":              {Kustomize: []string{"absent"}},
		"Data[0] holds no object":     {Data: [][]byte{nil}},
		"Objects[0] is nil":           {Objects: []runtime.Object{nil}},
		"set its apiVersion and kind": {Objects: []runtime.Object{named("a")}},
		"eventTime: Required":         {Objects: []runtime.Object{&eventsv1.Event{ObjectMeta: metav1.ObjectMeta{Name: "e"}}}},
	} {
		refused(t, env.TryApply(sources), want)
	}
}

func TestNamespaceComesWithItsAccount(t *testing.T) {
	t.Parallel()
	env := keelsontest.Start(t, keelsontest.Options{})
	for i := range 50 {
		name := fmt.Sprint("team-", i)
		check(t, open(t, env.Config(), "v1", "namespaces", "").create(named(name)))
		check(t, open(t, env.Config(), "v1", "serviceaccounts", name).find("default"))
	}
}

func TestWebhookRoutes(t *testing.T) {
	t.Parallel()
	objects, err := files.Read([]string{"testdata/webhooks"}, "ValidatingWebhookConfiguration")
	check(t, err)
	service := objects[0].Object["webhooks"].([]any)[0].(map[string]any)["clientConfig"].(map[string]any)["service"].(map[string]any)
	namespace, name := service["namespace"].(string), service["name"].(string)
	plain, secure := httptest.NewServer(hooks("plain")), httptest.NewTLSServer(hooks("secure"))
	defer plain.Close()
	defer secure.Close()

	byFile := keelsontest.Start(t, shop)
	byClient := byFile.Fork(t)
	check(t, byFile.TryApply(keelsontest.Sources{Objects: []runtime.Object{&objects[0].Unstructured}}))
	check(t, open(t, byClient.Config(), "admissionregistration.k8s.io/v1", "validatingwebhookconfigurations", "").create(&objects[0].Unstructured))
	for _, env := range []*keelsontest.Env{byFile, byClient} {
		env.ServeWebhooks(hooks("handler"))
		env.RouteService(t, namespace, "another", plain.URL)
		refused(t, widgets(t, env).create(widget("w", 1)), "handler at /validate")
		env.RouteService(t, namespace, name, plain.URL)
		refused(t, widgets(t, env.Fork(t)).create(widget("w", 1)), "plain at /validate")
		env.RouteService(t, namespace, name, secure.URL)
		refused(t, widgets(t, env).create(widget("w", 1)), "secure at /validate")
		env.RouteService(t, namespace, name, "")
		refused(t, widgets(t, env).create(widget("w", 1)), "handler at /validate")
	}
	refused(t, failureOf(t, func(t testing.TB) { byFile.RouteService(t, namespace, name, "9443") }), "on this machine")
}
