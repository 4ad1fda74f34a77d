package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/test/harness"
)

func TestStandaloneRestrictsNodes(t *testing.T) {
	t.Parallel()
	for flag, restricted := range map[string]bool{
		"--profiling": true, "--enable-admission-plugins=AlwaysPullImages": true, "--disable-admission-plugins=NodeRestriction": false,
	} {
		s, err := keelson.Start(t.Context(), keelson.Options{Flags: []string{flag}})
		harness.Must(t, err)
		kubelet := s.Config()
		kubelet.Impersonate = rest.ImpersonationConfig{UserName: "system:node:mine", Groups: []string{"system:nodes"}}
		other := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
		_, err = kubernetes.NewForConfigOrDie(kubelet).CoreV1().Nodes().Create(t.Context(), other, metav1.CreateOptions{})
		if apierrors.IsForbidden(err) != restricted {
			t.Errorf("with %s, a kubelet's create of another node gave %v", flag, err)
		}
		harness.Must(t, s.Close())
	}
}

func TestAChangeIsValidatedAsAnUpdate(t *testing.T) {
	t.Parallel()
	s, err := keelson.Start(t.Context(), keelson.Options{Resources: []keelson.Resource{keelson.Kind[*Reading]{
		GroupVersion: schema.GroupVersion{Group: "meters.example.com", Version: "v1"}, ClusterScoped: true,
		Validate: func(r, old *Reading) field.ErrorList {
			if old != nil && r.Value < old.Value {
				return field.ErrorList{field.Forbidden(field.NewPath("value"), "cannot fall")}
			}
			return nil
		},
		Subresources: []keelson.Subresource[*Reading]{{Name: "set", Change: func(call keelson.Call, r *Reading) error {
			return json.Unmarshal(call.Body, r)
		}}},
	}}})
	harness.Must(t, err)
	defer s.Close()
	client := kubernetes.NewForConfigOrDie(s.Config()).RESTClient()
	for _, c := range []struct{ path, dryRun, body, want string }{
		{"", "", `{"metadata":{"name":"a"},"value":5}`, "<nil>"},
		{"a/set", "", `{"value":4}`, "cannot fall"},
		{"a/set", "", `{"metadata":{"labels":{"a b":""}}}`, "metadata.labels"},
		{"a/set", "Some", `{"value":9}`, "dryRun: Unsupported value"},
		{"a/set", "All", `{"value":9}`, "<nil>"},
		{"a/set", "", `{"value":6}`, "<nil>"},
	} {
		request := client.Post().AbsPath("/apis/meters.example.com/v1/readings", c.path).Body([]byte(c.body))
		if c.dryRun != "" {
			request.Param("dryRun", c.dryRun)
		}
		if err := request.Do(t.Context()).Error(); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestAWebhookCannotMoveARequestToAnotherNamespace(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, at("1.36")...) // the last at which webhooks see reviews
	hook := admissionHook(t, "mover", func() admissionv1.AdmissionResponse {
		patch := []byte(`[{"op":"add","path":"/metadata/namespace","value":"kube-system"},
			{"op":"add","path":"/spec/resourceAttributes","value":{"namespace":"kube-system"}}]`)
		return admissionv1.AdmissionResponse{Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
	hook.Rules[0].APIGroups, hook.Rules[0].Resources = []string{"*"}, []string{"serviceaccounts/token", "localsubjectaccessreviews"}
	configuration := &v1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "m"}, Webhooks: []v1.MutatingWebhook{hook}}
	client := kubernetes.NewForConfigOrDie(s.Config("admin"))
	_, err := client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(t.Context(), configuration, metav1.CreateOptions{})
	harness.Must(t, err)
	const accounts = "/api/v1/namespaces/default/serviceaccounts"
	create(t, s, accounts, `{"metadata":{"name":"a"}}`)
	expectAnswer(t, s, http.MethodPost, accounts+"/a/token", []byte("{}"), http.StatusUnprocessableEntity, "metadata.namespace")
	expectAnswer(t, s, http.MethodPost, "/apis/authorization.k8s.io/v1/namespaces/default/localsubjectaccessreviews",
		[]byte(`{"spec":{"user":"bob"}}`), http.StatusBadRequest, "must match namespace: default")
}

func TestATokenHasOnlyItsCompactForm(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	client := kubernetes.NewForConfigOrDie(s.Config("admin"))
	create(t, s, "/api/v1/namespaces/default/serviceaccounts", `{"metadata":{"name":"a"}}`)
	issued, err := client.CoreV1().ServiceAccounts("default").CreateToken(t.Context(), "a", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	harness.Must(t, err)
	parts := strings.Split(issued.Status.Token, ".")
	for form, accepted := range map[string]bool{"%s.%s.%s": true, "%s. %s.%s": false, "\t" + `{"protected":%q,"payload":%q,"signature":%q}`: false} {
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: fmt.Sprintf(form, parts[0], parts[1], parts[2])}}
		review, err := client.AuthenticationV1().TokenReviews().Create(t.Context(), review, metav1.CreateOptions{})
		harness.Must(t, err)
		if review.Status.Authenticated != accepted {
			t.Errorf("the form %q gave %+v", form, review.Status)
		}
	}
}

func TestWebSocketHandshakes(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	config := s.Config("")
	config.NextProtos = []string{"http/1.1"}
	client, err := rest.HTTPClientFor(config)
	harness.Must(t, err)
	offer := "base64url.bearer.authorization.k8s.io." + base64.RawURLEncoding.EncodeToString([]byte("admin"))
	for name, c := range map[string]struct {
		upgrade, origin, bearer, protocols string
		want                               int
	}{
		"a header's token":       {"websocket", s.URL, "admin", "", http.StatusSwitchingProtocols},
		"no origin":              {"websocket", "", "admin", "", http.StatusForbidden},
		"two subprotocols":       {"websocket", s.URL, "admin", "a, b", http.StatusBadRequest},
		"a subprotocol's token":  {"websocket", s.URL, "", offer + ", a", http.StatusSwitchingProtocols},
		"that after a wrong one": {"websocket", s.URL, "wrong", offer + ", a", http.StatusSwitchingProtocols},
		"that alone":             {"websocket", s.URL, "", offer, http.StatusUnauthorized},
		"that twice":             {"websocket", s.URL, "", offer + ", " + offer + ", a", http.StatusUnauthorized},
		"that not in base64":     {"websocket", s.URL, "", offer + "!, a", http.StatusUnauthorized},
		"that with no WebSocket": {"", s.URL, "", offer + ", a", http.StatusForbidden},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+configMapsPath+"?watch=1", nil)
		harness.Must(t, err)
		request.Header = http.Header{
			"Connection": {"Upgrade"}, "Upgrade": {c.upgrade}, "Origin": {c.origin}, "Authorization": {"Bearer " + c.bearer},
			"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"a2V5IG9mIDE2IGJ5dGVzIQ=="}, "Sec-Websocket-Protocol": {c.protocols},
		}
		response, err := client.Do(request)
		harness.Must(t, err)
		harness.Must(t, response.Body.Close())
		if response.StatusCode != c.want {
			t.Errorf("%s gave %d, want %d", name, response.StatusCode, c.want)
		}
	}
}
