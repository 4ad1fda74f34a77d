package dropin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	imagepolicyv1alpha1 "k8s.io/api/imagepolicy/v1alpha1"

	"github.com/keelson/keelson/test/harness"
)

func admissionFlag(t *testing.T, a *authority, plugins string) string {
	return "--admission-control-config-file=" + a.write(t, "admission.yaml",
		"apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\nplugins:\n%s", plugins)
}

func imagePolicyFlag(t *testing.T, a *authority, backend *httptest.Server, more string) string {
	return admissionFlag(t, a, fmt.Sprintf("- {name: ImagePolicyWebhook, configuration: {imagePolicy: {kubeConfigFile: %q, %s}}}", a.kubeconfig(t, backend), more))
}

// startImageBackend judges a review by its first image. It records the last review, and counts them.
func startImageBackend(t *testing.T, a *authority, seen *record, calls *atomic.Int32) *httptest.Server {
	return a.serve(t, func(w http.ResponseWriter, r *http.Request) {
		var review imagepolicyv1alpha1.ImageReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		calls.Add(1)
		seen.set("review", fmt.Sprint(review.APIVersion, " ", review.Kind, " ", review.Spec))
		switch review.Spec.Containers[0].Image {
		case "broken":
			http.Error(w, "broken", http.StatusInternalServerError)
			return
		case "good":
			review.Status = imagepolicyv1alpha1.ImageReviewStatus{Allowed: true, AuditAnnotations: map[string]string{"scan": "clean"}}
		case "old":
			review.Status.Reason = "it is old"
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // the server reports a response that is cut off
	})
}

const pods = "/api/v1/namespaces/default/pods"

func podOf(image string) string {
	return fmt.Sprintf(`{"metadata":{"name":"a","annotations":{"x.image-policy.k8s.io/ticket":"1","other":"2"}},
		"spec":{"initContainers":[{"name":"first","image":"setup"}],"containers":[{"name":"main","image":%q}]}}`, image)
}

func TestImagePolicyWebhook(t *testing.T) {
	t.Parallel()
	a, seen, calls := newAuthority(t), &record{}, &atomic.Int32{}
	admin := as(t, start(t, "--enable-admission-plugins=ImagePolicyWebhook", "--disable-admission-plugins=ServiceAccount",
		imagePolicyFlag(t, a, startImageBackend(t, a, seen, calls), "retryBackoff: 1, denyTTL: -1")), "admin")
	for _, c := range []struct {
		image string
		code  int
		text  string
		calls int32
	}{
		{"old", 403, `pods \"a\" is forbidden: image policy webhook backend denied one or more images: it is old`, 1},
		{"old", 403, "it is old", 1},
		{"other", 403, `pods \"a\" is forbidden: one or more images rejected by webhook backend`, 1},
		{"broken", 403, `is forbidden: an error on the server (\"broken\")`, 5},
		{"good", 201, "", 1},
		{"good", 409, "already exists", 0},
	} {
		admin.expect(http.MethodPost, pods, podOf(c.image), c.code, c.text)
		if got := calls.Swap(0); got != c.calls {
			t.Errorf("%s took %d calls, want %d", c.image, got, c.calls)
		}
	}
	seen.await(t, "review", "imagepolicy.k8s.io/v1alpha1 ImageReview {[{good} {setup}] map[x.image-policy.k8s.io/ticket:1] default}")
	admin.expect(http.MethodPatch, podPath, `{"spec":{"containers":[{"name":"main","image":"old"}]}}`, http.StatusForbidden, "it is old")
	admin.expect(http.MethodPatch, podPath+"/ephemeralcontainers", `{"spec":{"ephemeralContainers":[{"name":"e","image":"old"}]}}`, http.StatusForbidden, "it is old")
	seen.await(t, "review", "{[{old}] ")
}

func TestImagePolicyFailsOpenInItsOldestFile(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	backend := startImageBackend(t, a, &record{}, &atomic.Int32{})
	admin := as(t, start(t, "--enable-admission-plugins=ImagePolicyWebhook", "--disable-admission-plugins=ServiceAccount",
		"--admission-control-config-file="+a.write(t, "images.yaml", "imagePolicy: {kubeConfigFile: %q, retryBackoff: 1, defaultAllow: true}", a.kubeconfig(t, backend)),
		"--audit-log-path="+a.path("audit.log"),
		"--audit-policy-file="+a.write(t, "policy.yaml", "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Metadata, users: [admin]}]")), "admin")
	admin.expect(http.MethodPost, pods, podOf("old"), http.StatusForbidden, "it is old")
	admin.expect(http.MethodPost, pods+"?dryRun=All", podOf("good"), http.StatusCreated, "")
	if pod := admin.expect(http.MethodPost, pods, podOf("broken"), http.StatusCreated, ""); strings.Contains(pod, "failed-open") {
		t.Errorf("a validating plugin has changed the pod: %s", pod)
	}
	harness.Eventually(t, func() error {
		log, err := os.ReadFile(a.path("audit.log"))
		for _, annotation := range []string{`failed-open":"true"`, `scan":"clean"`} {
			if err == nil && !strings.Contains(string(log), "imagepolicywebhook.image-policy.k8s.io/"+annotation) {
				err = fmt.Errorf("the audit log lacks %s: %s", annotation, log)
			}
		}
		return err
	})
}

func TestWebhookCredentials(t *testing.T) {
	t.Parallel()
	a, seen := newAuthority(t), &record{}
	named, other := startWebhook(t, a, seen), startWebhook(t, a, seen)
	a.write(t, "token", "from-a-file")
	a.write(t, "validating.yaml", `{apiVersion: v1, kind: Config, users: [
		{name: "127.0.0.1:%d", user: {tokenFile: $DIR/token}},
		{name: "*.default.svc:%d", user: {client-certificate: client.crt, client-key: client.key}}]}`, portOf(named), portOf(other))
	a.write(t, "mutating.yaml", `{apiVersion: v1, kind: Config, users: [{name: "*", user: {username: a, password: b}}]}`)
	const entry = "- {name: %sAdmissionWebhook, configuration: {apiVersion: apiserver.config.k8s.io/v1, kind: WebhookAdmissionConfiguration, kubeConfigFile: %s}}\n"
	admin := as(t, start(t, admissionFlag(t, a, fmt.Sprintf(entry, "Validating", "$DIR/validating.yaml")+fmt.Sprintf(entry, "Mutating", "$DIR/mutating.yaml"))), "admin")
	admin.addWebhook(a, "Validating", "named", fmt.Sprintf(`"url":"%s/named"`, named.URL))
	admin.addWebhook(a, "Validating", "other", fmt.Sprintf(`"url":"%s/other"`, other.URL))
	admin.addWebhook(a, "Validating", "service", admin.addService("hook", other))
	admin.addWebhook(a, "Mutating", "mutating", fmt.Sprintf(`"url":"%s/mutating"`, named.URL))
	admin.callWebhooks(seen, "/named", "/other", "/", "/mutating")
	for path, want := range map[string]string{
		"/named": `nobody "Bearer from-a-file"`, "/other": `nobody ""`, "/": `apiserver ""`, "/mutating": `nobody "Basic YTpi"`,
	} {
		if got := seen.get(path); !strings.HasPrefix(got, want+" kube-apiserver-admission") {
			t.Errorf("%s was called by %s, want %s", path, got, want)
		}
	}
	expectRefusal(t, "kubeConfigFile: Invalid value: \"mutating.yaml\": must be an absolute", admissionFlag(t, a, fmt.Sprintf(entry, "Mutating", "mutating.yaml")))
}

func eventLimitsFlag(t *testing.T, a *authority, limits string) string {
	return admissionFlag(t, a, "- {name: EventRateLimit, configuration: {apiVersion: eventratelimit.admission.k8s.io/v1alpha1, kind: Configuration, limits: "+limits+"}}")
}

func TestEventRateLimit(t *testing.T) {
	t.Parallel()
	event := func(namespace, object string) string {
		return fmt.Sprintf(`{"metadata":{"generateName":"e"},"source":{"component":"c"},"involvedObject":{"kind":"Pod","namespace":%q,"name":%q}}`, namespace, object)
	}
	const events, others = "/api/v1/namespaces/default/events", "/api/v1/namespaces/kube-public/events"
	for limit, key := range map[string]string{"Server": "", "Namespace": "default", "User": "admin", "SourceAndObject": "cPoddefaulta"} {
		t.Run(limit, func(t *testing.T) {
			a := newAuthority(t)
			s := start(t, "--enable-admission-plugins=EventRateLimit", "--authorization-mode=AlwaysAllow", eventLimitsFlag(t, a, "[{type: "+limit+", qps: 1, burst: 2}]"))
			admin := as(t, s, "admin")
			admin.create(events, "%s", event("default", "a"))
			admin.await(http.MethodPost, events, event("default", "a"), http.StatusTooManyRequests,
				fmt.Sprintf(`"Too many requests: limit reached on type %s for key %s"`, limit, key))
			// None of these draws on the bucket that is empty.
			for range 3 {
				admin.create(events+"?dryRun=All", "%s", event("default", "a"))
				admin.create("/apis/events.k8s.io/v1/namespaces/default/events", `{"metadata":{"generateName":"e"},"eventTime":"2025-01-01T00:00:00.000000Z",
					"reportingController":"c","reportingInstance":"i","action":"a","reason":"r","type":"Normal","regarding":{"namespace":"default"}}`)
			}
			if limit != "Server" {
				as(t, s, "alice").create(others, "%s", event("kube-public", "b"))
			}
			admin.await(http.MethodPost, events, event("default", "a"), http.StatusCreated, "")
		})
	}
}

func TestPluginsNeedTheirSettings(t *testing.T) {
	t.Parallel()
	a := newAuthority(t)
	const limit, images = "--enable-admission-plugins=EventRateLimit", "--enable-admission-plugins=ImagePolicyWebhook"
	expectRefusal(t, "EventRateLimit is enabled, and needs a configuration", limit)
	expectRefusal(t, "ImagePolicyWebhook is enabled, and needs a configuration", images)
	expectRefusal(t, "line 4: plugins[0].configuration.limits[0].burst", limit, eventLimitsFlag(t, a, "[{type: User, qps: 1}]"))
	absent := admissionFlag(t, a, "- {name: ImagePolicyWebhook, configuration: {imagePolicy: {kubeConfigFile: $DIR/absent, allowTTL: 1801}}}")
	expectRefusal(t, "absent: no such file", images, absent)
	expectRefusal(t, "allowTTL: Invalid value: 1801", images, absent)
	start(t, absent) // the settings of a plugin that is off are not used
}
