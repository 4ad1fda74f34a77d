package keelsontest_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/keelson/keelson/keelsontest"
)

func TestManifestsAndUsers(t *testing.T) {
	t.Parallel()
	env := keelsontest.Start(t, shop)
	fromFile, err := clientcmd.BuildConfigFromFlags("", env.Kubeconfig(t))
	check(t, err)
	check(t, open(t, fromFile, "v1", "pods", "shop").find("till"))
	check(t, widgets(t, env).find("first"))
	refused(t, open(t, env.ConfigFor(t, "alice", "staff"), "v1", "pods", "shop").find("till"), `User "alice" cannot get`)
	check(t, open(t, env.ConfigFor(t, "bob", "system:masters"), "v1", "pods", "shop").find("till"))

	const want = "[alice: get pods shop/till: 403]"
	if got := fmt.Sprint(env.Requests(keelsontest.Match{User: "alice"})); got != want {
		t.Errorf("recorded %s, want %s", got, want)
	}
	if writes := env.Requests(keelsontest.Match{Verbs: keelsontest.Writes()}); writes != nil {
		t.Errorf("the start's own writes are recorded: %v", writes)
	}
}

func TestBadOptions(t *testing.T) {
	t.Parallel()
	for want, options := range map[string]keelsontest.Options{
		"Options.CRDs: stat testdata/absent":               {CRDs: []string{"testdata/absent"}},
		"holds no CustomResourceDefinition":                {CRDs: []string{"testdata/webhooks"}},
		`names "gadgets.example.com"`:                      {ConvertedCRDs: []string{"gadgets.example.com"}},
		`shop.yaml: document 1 (line 1): Widget "first": `: {Manifests: shop.Manifests},
		`there is no controller "gc"`:                      {Lifecycle: []string{"gc"}},
		"always in memory":                                 {Flags: []string{"--data-dir=" + t.TempDir()}},
		`Options.Simulate: there is no part "pods"`:        {Simulate: []string{"pods"}},
	} {
		_, err := keelsontest.New(options)
		refused(t, err, want)
	}
}

func TestLifecycleSwitches(t *testing.T) {
	t.Parallel()
	for terms, deletes := range map[string]bool{"all": true, "namespace": true, "-root-ca": true, "-namespace": false, "root-ca": false, "none": false} {
		env := keelsontest.Start(t, keelsontest.Options{Lifecycle: []string{terms}}).Fork(t)
		namespaces := open(t, env.Config(), "v1", "namespaces", "")
		check(t, namespaces.create(named("brief")))
		check(t, namespaces.remove("brief"))
		env.Settle(t)
		if err := namespaces.find("brief"); (err != nil) != deletes {
			t.Errorf("with %s, a get of the deleted namespace gives %v", terms, err)
		}
	}
}

// tokenConfig returns a client of the default service account, for an hour.
func tokenConfig(t *testing.T, env *keelsontest.Env) *rest.Config {
	issued, err := open(t, env.Config(), "v1", "serviceaccounts", "default").Create(t.Context(), named("default"), metav1.CreateOptions{}, "token")
	check(t, err)
	config := rest.AnonymousClientConfig(env.Config())
	config.BearerToken, _, _ = unstructured.NestedString(issued.Object, "status", "token")
	return config
}

func TestClock(t *testing.T) {
	t.Parallel()
	began := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	clock, options := clocktesting.NewFakeClock(began), shop
	options.Clock = clock
	env := keelsontest.Start(t, options)
	events, holder := open(t, env.Config(), "v1", "events", "default"), open(t, tokenConfig(t, env), "v1", "pods", "shop")
	check(t, events.create(named("happened")))

	clock.Step(59 * time.Minute)
	check(t, events.find("happened"))
	refused(t, holder.find("till"), "system:serviceaccount:default:default")
	for name, c := range map[string]collection{"first": widgets(t, env), "till": open(t, env.Config(), "v1", "pods", "shop")} {
		obj, err := c.Patch(t.Context(), name, types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{})
		check(t, err)
		managed := obj.GetManagedFields()
		if !obj.GetCreationTimestamp().Time.Equal(began) || len(managed) != 2 || !managed[0].Time.Time.Equal(began) || !managed[1].Time.Time.Equal(clock.Now()) {
			t.Errorf("%s was created at %v, and is managed by %v", name, obj.GetCreationTimestamp(), managed)
		}
	}

	fork := env.Fork(t)
	fork.SetClock(clocktesting.NewFakeClock(clock.Now()))
	clock.Step(10 * time.Minute)
	refused(t, events.find("happened"), "not found")
	refused(t, holder.find("till"), "Unauthorized")
	check(t, open(t, fork.Config(), "v1", "events", "default").find("happened"))
}

// hooks refuses every object with a message, and converts by doubling the size.
func hooks(message string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			metav1.TypeMeta
			Request struct {
				UID, DesiredAPIVersion string
				Objects                []map[string]any
			}
		}
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &review)
		response := map[string]any{"uid": review.Request.UID, "status": metav1.Status{Message: message + " at " + r.URL.Path}}
		if r.URL.Path == "/convert" {
			for _, obj := range review.Request.Objects {
				obj["apiVersion"], obj["size"] = review.Request.DesiredAPIVersion, 2*obj["size"].(float64)
			}
			response["result"], response["convertedObjects"] = metav1.Status{Status: metav1.StatusSuccess}, review.Request.Objects
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"apiVersion": review.APIVersion, "kind": review.Kind, "response": response})
	})
}

func TestWebhooks(t *testing.T) {
	t.Parallel()
	options := shop
	options.Webhooks = []string{"testdata/webhooks"}
	env := keelsontest.Start(t, options)
	refused(t, widgets(t, env).create(widget("w", 1)), "call ServeWebhooks")
	env.ServeWebhooks(hooks("origin"))
	fork := env.Fork(t)
	refused(t, widgets(t, fork).create(widget("w", 1)), "origin at /validate")
	fork.ServeWebhooks(hooks("fork"))
	refused(t, widgets(t, fork).create(widget("w", 1)), "fork at /validate")
	refused(t, widgets(t, env).create(widget("w", 1)), "origin at /validate")
}

func TestConversion(t *testing.T) {
	t.Parallel()
	env := keelsontest.Start(t, keelsontest.Options{CRDs: shop.CRDs, ConvertedCRDs: []string{"widgets.example.com"}})
	env.ServeWebhooks(hooks(""))
	env.Apply(t, shop.Manifests...)
	if size := open(t, env.Fork(t).Config(), "example.com/v2", "widgets", "shop").get("first").Object["size"]; size != int64(6) {
		t.Errorf("the size in v2 is %v, want 6", size)
	}
}
