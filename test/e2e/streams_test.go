package e2e

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"testing"

	"golang.org/x/net/websocket"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/test/harness"
)

// overBothProtocols runs a test with kubectl speaking WebSocket, and then SPDY. Such tests cannot be parallel.
func overBothProtocols(t *testing.T, test func(t *testing.T, n *node)) {
	for name, webSocket := range map[string]string{"WebSocket": "true", "SPDY": "false"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", webSocket)
			t.Setenv("KUBECTL_PORT_FORWARD_WEBSOCKETS", webSocket)
			test(t, startNode(t))
		})
	}
}

// begin starts kubectl, and returns it with the first line that it prints.
func (n *node) begin(t *testing.T, args ...string) (*exec.Cmd, string) {
	t.Helper()
	run := n.kubectl.Command(t.Context(), args...)
	out, err := run.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, run.Start())
	t.Cleanup(func() { _ = run.Wait() }) // it is killed, with the test's context
	line, err := bufio.NewReader(out).ReadString('\n')
	harness.Must(t, err)
	return run, line
}

// feed runs kubectl with an input and returns its output. It fails if kubectl had to fall back on another protocol.
func (n *node) feed(t *testing.T, input []byte, args ...string) []byte {
	t.Helper()
	var log bytes.Buffer
	run := n.kubectl.Command(t.Context(), append([]string{"-v=4"}, args...)...)
	run.Stdin, run.Stderr = bytes.NewReader(input), &log
	out, err := run.Output()
	if err != nil || strings.Contains(strings.ToLower(log.String()), "fallback") {
		t.Fatalf("kubectl %v: %v\n%s", args, err, &log)
	}
	return out
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // it never fails
	return data
}

// gate: TranslateStreamCloseWebsocketRequests
func TestExecAndAttach(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, n *node) {
		input := randomBytes(2 << 20)
		if out := n.feed(t, input, "exec", "-i", "a", "--", "cat"); !bytes.Equal(out, input) {
			t.Errorf("cat turned %d bytes into %d others", len(input), len(out))
		}
		if out := n.feed(t, []byte("hello"), "attach", "-i", "a"); !bytes.Contains(out, []byte("main heard hello")) {
			t.Errorf("attach printed %q", out)
		}
		out, err := n.kubectl.Try("exec", "a", "--", "fail", "a b", "c&d")
		if exit := (*exec.ExitError)(nil); !errors.As(err, &exit) || exit.ExitCode() != 3 || !strings.Contains(out, "it went wrong: a b|c&d") {
			t.Errorf("a failing command gave %v and %q", err, out)
		}
	})
}

func TestCopy(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, n *node) {
		content, back := randomBytes(1<<20), filepath.Join(t.TempDir(), "back")
		n.kubectl.Expect("", "cp", harness.File(t, "sent", content), "a:/data/file")
		n.kubectl.Expect("", "cp", "a:/data/file", back)
		if got, err := os.ReadFile(back); err != nil || !bytes.Equal(got, content) {
			t.Errorf("%d bytes came back as %d others (%v)", len(content), len(got), err)
		}
	})
}

// forward starts kubectl port-forward, and returns it with a connection that has reached the pod.
func (n *node) forward(t *testing.T) (*exec.Cmd, net.Conn) {
	t.Helper()
	run, line := n.begin(t, "port-forward", "--address=127.0.0.1", "a", ":8080")
	conn, err := net.Dial("tcp", strings.Fields(line)[2]) // Forwarding from ADDRESS -> 8080
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	expectRead(t, conn, []byte("port 8080\n"))
	return run, conn
}

func expectRead(t *testing.T, from io.Reader, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(from, got); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("read %.40q (%v), want %.40q", got, err, want)
	}
}

// gate: PortForwardWebsockets
func TestPortForward(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, n *node) {
		_, conn := n.forward(t)
		sent := randomBytes(1 << 20)
		go func() { _, _ = conn.Write(sent) }() // a failure shows in the echo
		expectRead(t, conn, sent)
		// kubectl would quietly fall back on SPDY.
		if tunnelled := goroutinesIn("nodeproxy.(*Gateway).tunnel") != nil; tunnelled != strings.HasSuffix(t.Name(), "WebSocket") {
			t.Errorf("tunnelled is %v", tunnelled)
		}
	})
}

// goroutinesIn returns an error that shows the goroutines with one of the texts in their stacks, if there are any.
func goroutinesIn(texts ...string) error {
	var dump strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&dump, 2) // a Builder does not fail
	for stack := range strings.SplitSeq(dump.String(), "\n\n") {
		for _, text := range texts {
			if strings.Contains(stack, text) {
				return errors.New(stack)
			}
		}
	}
	return nil
}

func noStreamIsLeft() error {
	return goroutinesIn("internal/http/nodeproxy.", "pkg/util/proxy.", "tools/remotecommand.", "httpstream/wsstream.", "spdystream.(*Connection).Serve")
}

// openAll starts a stream of each kind, none of which would ever end.
func (n *node) openAll(t *testing.T) []*exec.Cmd {
	t.Helper()
	executing, _ := n.begin(t, "exec", "a", "--", "hang")
	following, _ := n.begin(t, "logs", "-f", "a")
	forwarding, _ := n.forward(t)
	if noStreamIsLeft() == nil {
		t.Fatal("the test cannot see the streams' goroutines")
	}
	return []*exec.Cmd{executing, following, forwarding}
}

func TestAVanishedClientLeavesNothing(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, n *node) {
		for _, run := range n.openAll(t) {
			harness.Must(t, run.Process.Kill())
		}
		harness.Eventually(t, noStreamIsLeft)
	})
}

func TestStreamsEndWithTheServer(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, n *node) {
		runs := n.openAll(t)
		harness.Must(t, n.stop())
		for _, run := range runs {
			_ = run.Wait() // how kubectl takes it is its own affair
		}
		harness.Eventually(t, noStreamIsLeft)
	})
}

// flag: kubelet-client-certificate kubelet-client-key
func TestLogs(t *testing.T) {
	n := startNode(t)
	n.kubectl.Expect("asked for limitBytes=9&previous=true&sinceSeconds=60&tailLines=3&timestamps=true",
		"logs", "a", "--tail=3", "--since=1m", "--previous", "--timestamps", "--limit-bytes=9")

	config, err := websocket.NewConfig("wss"+strings.TrimPrefix(n.URL, "https")+podPath+"/log?follow=1", n.URL)
	harness.Must(t, err)
	config.Protocol, config.Header = []string{"binary.k8s.io"}, http.Header{"Authorization": {"Bearer admin"}}
	config.TlsConfig, err = rest.TLSConfigFor(n.Config(""))
	harness.Must(t, err)
	conn, err := config.DialContext(t.Context())
	harness.Must(t, err)
	expectRead(t, conn, []byte("asked for follow=true\n"))
	harness.Must(t, conn.Close())
	harness.Eventually(t, noStreamIsLeft)
}

// flag: kubelet-certificate-authority
func TestAKubeletIsVerified(t *testing.T) {
	n := startNode(t)
	_, stranger := issue(t, nodeAddress)
	stranger.ClientAuth = tls.NoClientCert
	n.network.Serve(t, nodeAddress+":10250", stranger, n.routes(t))
	expectAnswer(t, n.Server, http.MethodGet, podPath+"/log", nil, http.StatusInternalServerError, "unknown authority")
	expectAnswer(t, n.Server, http.MethodGet, podPath+"/log?insecureSkipTLSVerifyBackend=true", nil, http.StatusOK, "asked for")
	expectAnswer(t, n.Server, http.MethodPost, podPath+"/exec?command=cat", nil, http.StatusBadRequest, "Upgrade request required")
	if out, err := n.kubectl.Try("exec", "a", "--", "cat"); err == nil || !strings.Contains(out, "unknown authority") {
		t.Errorf("exec gave %v and %q", err, out)
	}
}

func TestProxies(t *testing.T) {
	n := startNode(t)
	s := n.Server
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s [%s] [%s]", r.Method, r.URL, r.Header.Get("Authorization"), body)
	})
	for _, address := range []string{"192.0.2.20:8080", "192.0.2.21:8080", nodeAddress + ":9100"} {
		n.network.Serve(t, address, nil, echo)
	}
	setAddress := func(ip string) {
		mergePatch(t, s, podPath+"/status", `{"status":{"podIP":%q,"podIPs":[{"ip":%[1]q}]}}`, ip)
	}
	setAddress("192.0.2.20")
	expectAnswer(t, s, http.MethodPut, podPath+"/proxy/x/y/?q=1", []byte("sent"), http.StatusOK, "PUT /x/y/?q=1 [] [sent]")
	expectAnswer(t, s, http.MethodGet, podPath+"/proxy", nil, http.StatusOK, "GET / ")
	expectAnswer(t, s, http.MethodGet, podPath+":81/proxy/", nil, http.StatusServiceUnavailable, "error trying to reach service")
	expectAnswer(t, s, http.MethodGet, "/api/v1/nodes/n/proxy/healthz", nil, http.StatusOK, "the kubelet is well")
	expectAnswer(t, s, http.MethodGet, "/api/v1/nodes/n:9100/proxy/metrics", nil, http.StatusOK, "GET /metrics")

	const within = "/api/v1/namespaces/default"
	create(t, s, within+"/services", `{"metadata":{"name":"web"},"spec":{"ports":[{"name":"http","port":80}]}}`)
	create(t, s, within+"/endpoints", `{"metadata":{"name":"web"}}`)
	for address, code := range map[string]int{
		`{"ip":"192.0.2.20","targetRef":{"kind":"Pod","namespace":"default","name":"a"}}`: http.StatusOK,
		`{"ip":"192.0.2.21","targetRef":{"kind":"Pod","namespace":"default","name":"a"}}`: http.StatusServiceUnavailable,
		`{"ip":"192.0.2.20"}`: http.StatusServiceUnavailable,
	} {
		mergePatch(t, s, within+"/endpoints/web", `{"subsets":[{"ports":[{"name":"http","port":8080}],"addresses":[%s]}]}`, address)
		expectAnswer(t, s, http.MethodGet, within+"/services/web:http/proxy/page", nil, code, "")
		expectAnswer(t, s, http.MethodGet, within+"/services/http:web:80/proxy/page", nil, code, "")
	}

	// The test's network has none of these, so a guard that failed would give 503 and dial nothing.
	for _, unsafe := range []string{"127.0.0.1", "::1", "0.0.0.0", "169.254.7.7", "fe80::7", "224.0.0.7"} {
		setAddress(unsafe)
		expectAnswer(t, s, http.MethodGet, podPath+"/proxy/", nil, http.StatusBadRequest, "address not allowed")
		mergePatch(t, s, "/api/v1/nodes/n/status", `{"status":{"addresses":[{"type":"InternalIP","address":%q}]}}`, unsafe)
		expectAnswer(t, s, http.MethodGet, "/api/v1/nodes/n/proxy/", nil, http.StatusBadRequest, "address not allowed")
	}
}

func TestConnectionsPassAdmission(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	ca, security := issue(t, "hook.default.svc")
	security.ClientAuth = tls.NoClientCert
	n.network.Serve(t, clusterIP+":443", security, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			t.Error(err)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Result: &metav1.Status{Message: strings.ReplaceAll(string(review.Request.Object.Raw), `"`, "")},
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // a failure shows in the answer
	}))
	create(t, n.Server, "/api/v1/namespaces/default/services", `{"metadata":{"name":"hook"},"spec":{"clusterIP":%q,"ports":[{"port":443}]}}`, clusterIP)
	create(t, n.Server, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", `{"metadata":{"name":"a"},"webhooks":[{
		"name":"refuse.example.com","sideEffects":"None","admissionReviewVersions":["v1"],
		"clientConfig":{"caBundle":%q,"service":{"namespace":"default","name":"hook"}},
		"rules":[{"operations":["CONNECT"],"apiGroups":[""],"apiVersions":["v1"],"resources":["pods/*"]}]}]}`,
		base64.StdEncoding.EncodeToString(ca.CertPEM))
	for below, options := range map[string]string{
		"/exec?command=rm&stdin=1": "kind:PodExecOptions,apiVersion:v1,stdin:true,command:[rm]",
		"/attach?tty=1":            "kind:PodAttachOptions,apiVersion:v1,tty:true",
		"/portforward?ports=1,2":   "kind:PodPortForwardOptions,apiVersion:v1,ports:[1,2]",
		"/proxy/page":              "kind:PodProxyOptions,apiVersion:v1,path:/page",
	} {
		expectAnswer(t, n.Server, http.MethodPost, podPath+below, nil, http.StatusBadRequest, options)
	}
	expectAnswer(t, n.Server, http.MethodGet, podPath+"/log", nil, http.StatusOK, "asked for")
}
