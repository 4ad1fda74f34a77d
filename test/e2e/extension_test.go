package e2e

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/test/harness"
)

func TestExtensionServerBehindKeelson(t *testing.T) {
	t.Parallel()
	useExtensionServer(t, harness.Start)
}

func TestExtensionServerBehindTheReference(t *testing.T) {
	if os.Getenv(harness.ReferenceVariable) == "" {
		t.Skipf("set %s to run this", harness.ReferenceVariable)
	}
	useExtensionServer(t, harness.StartReference)
}

func useExtensionServer(t *testing.T, startMain func(testing.TB, ...string) *harness.Server) {
	ca, err := pki.NewCA("front-proxy-ca")
	harness.Must(t, err)
	proxy, err := ca.IssueClient("front-proxy")
	harness.Must(t, err)
	serving, err := ca.IssueServer("kitchen.default.svc")
	harness.Must(t, err)
	main := startMain(t, "--requestheader-client-ca-file="+harness.File(t, "ca.crt", ca.CertPEM),
		"--requestheader-allowed-names=front-proxy", "--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--proxy-client-cert-file="+harness.File(t, "proxy.crt", proxy.CertPEM), "--proxy-client-key-file="+harness.File(t, "proxy.key", proxy.KeyPEM))

	binary := filepath.Join(t.TempDir(), "extension-server")
	if out, err := exec.Command("go", "build", "-o", binary, "github.com/keelson/keelson/examples/extension-server").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	extension := exec.CommandContext(t.Context(), binary, main.Kubeconfig(t, "admin"),
		"--tls-cert-file="+harness.File(t, "tls.crt", serving.CertPEM), "--tls-private-key-file="+harness.File(t, "tls.key", serving.KeyPEM))
	out, err := extension.StdoutPipe()
	harness.Must(t, err)
	extension.Stderr = t.Output()
	harness.Must(t, extension.Start())
	t.Cleanup(func() { _ = extension.Wait() })
	url, err := bufio.NewReader(out).ReadString('\n')
	harness.Must(t, err)

	admin, alice, bob := harness.NewKubectl(t, main.Kubeconfig(t, "admin")), harness.NewKubectl(t, main.Kubeconfig(t, "alice")), harness.NewKubectl(t, main.Kubeconfig(t, "bob"))
	file := func(text string) string { return "--filename=" + harness.File(t, "object.yaml", []byte(text)) }
	admin.Expect("created", "create", "service", "externalname", "kitchen", "--external-name=127.0.0.1")
	admin.Expect("created", "create", "role", "cook", "--verb=*", "--resource=*.kitchen.example.com")
	admin.Expect("created", "create", "rolebinding", "cook", "--role=cook", "--user=alice")
	for _, version := range []string{"v1", "v1beta1"} {
		admin.Expect("created", "create", file(fmt.Sprintf(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: %s.kitchen.example.com},
			spec: {group: kitchen.example.com, version: %[1]s, groupPriorityMinimum: 100, versionPriority: 10, caBundle: %s,
			service: {namespace: default, name: kitchen, port: %s}}}`,
			version, base64.StdEncoding.EncodeToString(ca.CertPEM), strings.TrimSpace(url[strings.LastIndexByte(url, ':')+1:]))))
		admin.Expect("condition met", "wait", "--for=condition=Available", "apiservice/"+version+".kitchen.example.com", "--timeout=2m")
	}
	harness.Eventually(t, func() error {
		if out, err := harness.NewKubectl(t, main.Kubeconfig(t, "alice")).Try("explain", "kettle.spec.celsius"); !strings.Contains(out, "How hot") {
			return fmt.Errorf("kubectl explain (%w) says %s", err, out)
		}
		return nil
	})

	const kettle = "{apiVersion: kitchen.example.com/%s, kind: Kettle, metadata: {name: blue}, %s}"
	alice.Expect("serverside-applied", "apply", "--server-side", file(fmt.Sprintf(kettle, "v1", "spec: {}")))
	alice.Expect("100°C", "get", "kettles")
	alice.Expect("serverside-applied", "apply", "--server-side", "--field-manager=old", file(fmt.Sprintf(kettle, "v1beta1", "kelvin: 353")))
	alice.Expect(`"boiledBy":"alice"`, "create", "--raw=/apis/kitchen.example.com/v1/namespaces/default/kettles/blue/boil", file("{}"))
	alice.Expect("80 alice 2", "get", "kettle/blue", "--output=jsonpath={.spec.celsius} {.status.boiledBy} {.metadata.generation}")
	for want, try := range map[string]func() (string, error){
		"that would be steam": func() (string, error) { return alice.Try("patch", "kettle/blue", `--patch={"spec":{"celsius":120}}`) },
		`conflict with "old"`: func() (string, error) {
			return alice.Try("apply", "--server-side", file(fmt.Sprintf(kettle, "v1", "spec: {celsius: 70}")))
		},
		`"bob" cannot list resourc`: func() (string, error) { return bob.Try("get", "kettles") },
	} {
		if out, err := try(); err == nil || !strings.Contains(out, want) {
			t.Errorf("got %s (%v), want %s", out, err, want)
		}
	}
	alice.Expect("deleted", "delete", "kettle/blue")

	// The extension server asks the main one about those who come to it directly.
	direct := &harness.Server{URL: strings.TrimSpace(url), CA: ca.CertPEM}
	for token, want := range map[string]int{"alice": 200, "bob": 403, "wrong": 401} {
		config := direct.Config(token)
		config.ServerName = "kitchen.default.svc"
		if got := codeOf(t, config, "/apis/kitchen.example.com/v1/namespaces/default/kettles"); got != want {
			t.Errorf("%s got %d, want %d", token, got, want)
		}
	}
}

type Reading struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Taken             metav1.Time `json:"taken"`
	Value             int         `json:"value"`
}

func (r *Reading) DeepCopyObject() runtime.Object { return keelson.DeepCopy(r) }

func TestComputedKindWithHooks(t *testing.T) {
	t.Parallel()
	reading := func(name string) *Reading {
		return &Reading{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"side": name}}, Value: len(name)}
	}
	var warm atomic.Bool
	options := keelson.Options{
		WithoutBuiltIns: true,
		Resources: []keelson.Resource{keelson.Kind[*Reading]{
			GroupVersion: schema.GroupVersion{Group: "meters.example.com", Version: "v1"}, ClusterScoped: true,
			Get: func(_ context.Context, _, name string) (*Reading, error) { return reading(name), nil },
			List: func(context.Context, string) ([]*Reading, error) {
				return []*Reading{reading("left"), reading("right")}, nil
			},
			Subresources: []keelson.Subresource[*Reading]{{Name: "text", Serve: func(w http.ResponseWriter, call keelson.Call, r *Reading) error {
				fmt.Fprint(w, r.Value, " for ", call.User.GetName())
				return nil
			}}},
		}},
		ReadyChecks: map[string]func(context.Context) error{"warm": func(context.Context) error {
			if !warm.Load() {
				return errors.New("cold")
			}
			return nil
		}},
		OnStart: func(_ context.Context, s *keelson.Server) error {
			if code := codeOf(t, s.Config(), "/readyz"); code != 500 {
				return fmt.Errorf("/readyz says %d before the server is warm", code)
			}
			warm.Store(true)
			return nil
		},
	}
	s, err := keelson.Start(t.Context(), options)
	harness.Must(t, err)
	defer s.Close()
	kubeconfig := harness.File(t, "kubeconfig", nil)
	harness.Must(t, s.WriteKubeconfig(kubeconfig))
	kubectl := harness.NewKubectl(t, kubeconfig)
	kubectl.Expect("[5]", "get", "readings", "--selector=side=right", "--output=jsonpath=[{.items[*].value}]")
	kubectl.Expect("4 for admin", "get", "--raw=/apis/meters.example.com/v1/readings/left/text")
	kubectl.Expect("<integer>", "explain", "reading.value", "--output=plaintext-openapiv2")
	for path, want := range map[string]int{"/readyz": 200, "/api/v1/pods": 404, "/apis/apps/v1": 404} {
		if got := codeOf(t, s.Config(), path); got != want {
			t.Errorf("%s answers %d, want %d", path, got, want)
		}
	}
	if out, _ := kubectl.Try("api-versions"); out != "meters.example.com/v1\n" {
		t.Errorf("the server lists:\n%s", out)
	}

	options.OnStart = func(context.Context, *keelson.Server) error { return errors.New("no water") }
	if _, err := keelson.Start(t.Context(), options); err == nil || !strings.Contains(err.Error(), "no water") {
		t.Errorf("a failing hook gave %v", err)
	}
	options.Resources = []keelson.Resource{keelson.Kind[*Reading]{GroupVersion: schema.GroupVersion{Group: "meters", Version: "v1"}}}
	if _, err := keelson.Start(t.Context(), options); err == nil || !strings.Contains(err.Error(), "must be a domain") {
		t.Errorf("a bad group gave %v", err)
	}
}
