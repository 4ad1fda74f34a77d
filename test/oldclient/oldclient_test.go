// Package oldclient uses testcluster as a project does whose client-go is too old for keelsontest.
package oldclient

import (
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson/testcluster"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestClientGo33(t *testing.T) {
	const testdata = "../../keelsontest/testdata/"
	cluster := testcluster.Start(t, testcluster.Options{CRDs: []string{testdata + "crds"}, Manifests: []string{testdata + "shop.yaml"}}).Fork(t)
	config, err := clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig(t))
	must(t, err)
	widgets := dynamic.NewForConfigOrDie(config).Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}).Namespace("shop")
	first, err := widgets.Get(t.Context(), "first", metav1.GetOptions{})
	must(t, err)
	changes, err := widgets.Watch(t.Context(), metav1.ListOptions{ResourceVersion: first.GetResourceVersion()})
	must(t, err)
	defer changes.Stop()

	cluster.Inject(t, testcluster.Fault{Match: testcluster.Match{Verbs: testcluster.Writes(), Resource: "widgets"}, Code: http.StatusConflict, Times: 1})
	first.SetLabels(map[string]string{"colour": "red"})
	if _, err := widgets.Update(t.Context(), first, metav1.UpdateOptions{}); !errors.IsConflict(err) {
		t.Fatalf("got %v, want a conflict", err)
	}
	_, err = widgets.Update(t.Context(), first, metav1.UpdateOptions{})
	must(t, err)
	if event := <-changes.ResultChan(); event.Type != watch.Modified {
		t.Errorf("the watch got %v", event)
	}
	updates := cluster.Requests(testcluster.Match{Verbs: []string{"update"}})
	if len(updates) != 2 || updates[0].Changed || !updates[1].Changed || !strings.Contains(updates[1].Body, `"colour":"red"`) {
		t.Errorf("recorded %v", updates)
	}
}
