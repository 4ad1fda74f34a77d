package keelsontest_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/keelson/keelson/keelsontest"
)

// t stands for the argument of the test that an example is the body of.
var t *testing.T

func ExampleStart() {
	env := keelsontest.Start(t, keelsontest.Options{Manifests: []string{"testdata/crds", "testdata/shop.yaml"}})
	namespaces := dynamic.NewForConfigOrDie(env.Config()).Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	if err := namespaces.Delete(t.Context(), "shop", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	env.Settle(t) // The namespace is now gone, with all that it held.
}

func ExampleNew() {
	env, err := keelsontest.New(keelsontest.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer env.Close()

	secrets := dynamic.NewForConfigOrDie(env.Config()).Resource(corev1.SchemeGroupVersion.WithResource("secrets"))
	_, _ = secrets.Namespace("default").Get(context.Background(), "password", metav1.GetOptions{})
	fmt.Println(env.Requests(keelsontest.Match{}))
	// Output: [admin: get secrets default/password: 404]
}

func ExampleEnv_Fork() {
	prepared := keelsontest.Start(t, keelsontest.Options{CRDs: []string{"testdata/crds"}})
	for _, name := range []string{"one", "another"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			prepared.Fork(t).Apply(t, "testdata/shop.yaml") // No other test sees these objects.
		})
	}
}

func ExampleEnv_Inject() {
	env := keelsontest.Start(t, keelsontest.Options{})
	env.Inject(t, keelsontest.Fault{
		Match: keelsontest.Match{Verbs: keelsontest.Writes(), Resource: "deployments/status"},
		Code:  http.StatusConflict,
		Times: 2,
	})
}
