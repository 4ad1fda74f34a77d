package nodeproxy

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func expect[V any](t *testing.T, name string, value V, err error, want string) {
	t.Helper()
	got := fmt.Sprint(value)
	if err != nil {
		got = err.Error()
	}
	if got != want {
		t.Errorf("%s: got %q, want %q", name, got, want)
	}
}

func TestChoiceOfContainer(t *testing.T) {
	main, init := []corev1.Container{{Name: "a"}}, []corev1.Container{{Name: "init"}}
	debug := []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "debug"}}}
	one := corev1.PodSpec{Containers: main, InitContainers: init, EphemeralContainers: debug}
	two := corev1.PodSpec{Containers: []corev1.Container{{Name: "a"}, {Name: "b"}}, InitContainers: init}
	for _, c := range []struct {
		name        string
		spec        corev1.PodSpec
		asked, want string
	}{
		{"the only main container need not be named", one, "", "a"},
		{"one of several must be", two, "", "a container name must be specified for pod p, choose one of: [init a b]"},
		{"an init container may be named", one, "init", "init"},
		{"an ephemeral container may be named", one, "debug", "debug"},
		{"the container exists", one, "b", "container b is not valid for pod p"},
	} {
		got, err := containerOf(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: c.spec}, c.asked)
		expect(t, c.name, got, err, c.want)
	}
}

func TestLogOptions(t *testing.T) {
	for _, c := range []struct{ name, query, want string }{
		{"flags reach the kubelet as true", "follow=1&previous=false&timestamps", "follow=true&timestamps=true"},
		{"numbers reach the kubelet", "tailLines=0&limitBytes=1&sinceSeconds=1", "limitBytes=1&sinceSeconds=1&tailLines=0"},
		{"nothing else does", "container=a&other=b", ""},
		{"tailLines is not negative", "tailLines=-1", "tailLines: Invalid value"},
		{"limitBytes is positive", "limitBytes=0", "limitBytes: Invalid value"},
		{"sinceSeconds is positive", "sinceSeconds=0", "sinceSeconds: Invalid value"},
		{"sinceSeconds excludes sinceTime", "sinceSeconds=1&sinceTime=2020-01-01T00:00:00Z", "[]: Forbidden"},
		{"the choice of stream is gated off", "stream=Stdout", "stream: Forbidden"},
	} {
		query, err := url.ParseQuery(c.query)
		if err != nil {
			t.Fatal(err)
		}
		options, err := logOptions(query)
		got := logQuery(options).Encode()
		if errs := validation.Run(func(f validation.Field) { validateLog(f, options) }); len(errs) > 0 {
			got = errs[0].Field + ": " + errs[0].Type.String()
		}
		expect(t, c.name, got, err, c.want)
	}
}

func TestAddressOfKubelet(t *testing.T) {
	const both = `addresses: [{type: InternalIP, address: 127.0.0.2}, {type: Hostname, address: node.test}]`
	for _, c := range []struct{ name, status, want string }{
		{"the preferred type wins, at the default port", both, "https://node.test:10250"},
		{"a reported port wins", both + `, daemonEndpoints: {kubeletEndpoint: {Port: 1}}`, "https://node.test:1"},
		{"a node needs an address", "", "no preferred addresses found; known addresses: []"},
	} {
		reg := ruletest.Registry(t, time.Now, `{apiVersion: v1, kind: Node, metadata: {name: a}, status: {`+c.status+`}}`)
		got, err := (&Gateway{config: Defaults()}).kubeletOf(&resource.Request{Context: t.Context(), Registry: reg}, "a")
		expect(t, c.name, got, err, c.want)
	}
}

func TestProxyRefusesItsOwnMachine(t *testing.T) {
	for _, address := range []net.IP{nil, net.IPv4zero, net.IPv4(127, 0, 0, 1), net.IPv6loopback} {
		expect(t, address.String(), "allowed", refuseUnsafe(address), "address not allowed")
	}
}

func TestKubeletsRefusalBecomesAnAPIError(t *testing.T) {
	kubelet := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code, _ := strconv.Atoi(r.URL.RawQuery)
		w.Header().Set("Location", "/?200")
		w.WriteHeader(code)
	}))
	defer kubelet.Close()
	route := NewRoute(nil, &tls.Config{MinVersion: tls.VersionTLS12})
	defer route.Close()
	for code, want := range map[int]metav1.StatusReason{
		http.StatusBadRequest:          metav1.StatusReasonBadRequest,
		http.StatusNotFound:            metav1.StatusReasonNotFound,
		http.StatusInternalServerError: metav1.StatusReasonInternalError,
		http.StatusFound:               metav1.StatusReasonUnknown, // a redirect is not followed
	} {
		location := &url.URL{Scheme: "http", Host: kubelet.Listener.Addr().String(), RawQuery: strconv.Itoa(code)}
		if _, err := openLog(t.Context(), route, location, "p"); err == nil || apierrors.ReasonForError(err) != want {
			t.Errorf("%d: got %v, want an error with the reason %q", code, err, want)
		}
	}
}
