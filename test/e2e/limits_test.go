package e2e

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/test/harness"
)

// numbered joins count copies of a format, each with its number.
func numbered(format string, count int) string {
	terms := make([]string, count)
	for i := range terms {
		terms[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(terms, ",")
}

func TestRequestsWithinAndPastEachLimit(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	create(t, s, configMapsPath, `{"metadata":{"name":"target"},"data":{"k":%q}}`, strings.Repeat("x", 1000))
	const (
		asJSON, asYAML, asPatch = "application/json", "application/yaml", "application/json-patch+json"
		asApply                 = "application/apply-patch+yaml"
		maps                    = configMapsPath + "?dryRun=All"
		target                  = configMapsPath + "/target?dryRun=All&fieldManager=test"
		head                    = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: target2}\n"
	)
	padded := func(size int) string {
		const object = `{"metadata":{"name":"a"}}`
		return object + strings.Repeat(" ", size-len(object))
	}
	nested := func(depth int) string {
		return `{"metadata":{"name":"a"},"unknown":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	doubling := func(levels int) string {
		text := head + "l0: &l0 [a]\n"
		for i := range levels {
			text += fmt.Sprintf("l%d: &l%[1]d [*l%d, *l%[2]d]\n", i+1, i)
		}
		return text
	}
	repeating := func(times int) string {
		return head + "big: &big " + strings.Repeat("x", 100<<10) + "\nmany: [" + strings.Repeat("*big,", times) + "]\n"
	}
	finalizers := func(count int) string {
		return `{"metadata":{"name":"a","finalizers":[` + numbered(`"a.test/%060d"`, count) + `]}}`
	}
	selecting := func(parameter, selector string) string {
		return configMapsPath + "?" + parameter + "=" + url.QueryEscape(selector)
	}
	for _, c := range []struct {
		name, method, path, contentType, body string
		code                                  int
		says                                  string
	}{
		{"body", "POST", maps, asJSON, padded(3 << 20), 201, ""},
		{"body", "POST", maps, asJSON, padded(3<<20 + 1), 413, "limit is 3145728"},
		{"JSON nesting", "POST", maps, asJSON, nested(10000), 201, ""},
		{"JSON nesting", "POST", maps, asJSON, nested(10001), 400, "exceeded max depth"},
		{"YAML nesting", "POST", maps, asYAML, nested(10000), 201, ""},
		{"YAML nesting", "POST", maps, asYAML, nested(10001), 400, "exceeded max depth"},
		{"aliases", "POST", maps, asYAML, doubling(6), 201, ""},
		{"aliases", "POST", maps, asYAML, doubling(40), 400, "excessive aliasing"},
		{"expansion", "POST", maps, asYAML, repeating(20), 201, ""},
		{"expansion", "POST", maps, asYAML, repeating(200), 400, "excessive aliasing"},
		{"expansion in an apply", "PATCH", target, asApply, repeating(200), 400, "excessive aliasing"},
		{"operations", "PATCH", target, asPatch, "[" + numbered(`{"op":"add","path":"/data/n","value":"%d"}`, 10000) + "]", 200, `"n":"9999"`},
		{"operations", "PATCH", target, asPatch, "[" + numbered(`{"op":"add","path":"/data/n","value":"%d"}`, 10001) + "]", 413, "is 10000, got 10001"},
		{"copies", "PATCH", target, asPatch, "[" + numbered(`{"op":"copy","from":"/data/k","path":"/data/c%d"}`, 100) + "]", 200, `"c99"`},
		{"copies", "PATCH", target, asPatch, "[" + numbered(`{"op":"copy","from":"/data","path":"/data/c%d"}`, 40) + "]", 422, ""},
		{"label terms", "GET", selecting("labelSelector", numbered("!k%d", 1000)), "", "", 200, "target"},
		{"label terms", "GET", selecting("labelSelector", numbered("!k%d", 1001)), "", "", 400, "1001 terms, and the limit is 1000"},
		{"label values", "GET", selecting("labelSelector", "k notin ("+numbered("%036d", 5000)+")"), "", "", 200, "target"},
		{"label values", "GET", selecting("labelSelector", "k notin ("+numbered("%036d", 8000)+")"), "", "", 400, "the limit is 262144"},
		{"field terms", "GET", selecting("fieldSelector", numbered("metadata.name!=%d", 1000)), "", "", 200, "target"},
		{"field terms", "GET", selecting("fieldSelector", numbered("metadata.name!=(%d", 1001)), "", "", 400, "the limit is 1000"},
		{"object in a dry run, which never reaches etcd", "POST", maps, asJSON, finalizers(25000), 201, ""},
		{"object", "POST", configMapsPath, asJSON, finalizers(25000), 500, "request is too large"},
		{"object", "POST", configMapsPath, asJSON, finalizers(20000), 201, ""},
	} {
		response, reply := exchange(t, s, c.method, c.path, []byte(c.body), "Content-Type", c.contentType)
		if response.StatusCode != c.code || !strings.Contains(string(reply), c.says) {
			t.Errorf("%s: got %d %.300s, want %d with %q", c.name, response.StatusCode, reply, c.code, c.says)
		}
	}
}

func TestDeepObjectIsNotIndented(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	const revisions, depth = "/apis/apps/v1/namespaces/default/controllerrevisions", 7000
	create(t, s, revisions, `{"metadata":{"name":"deep"},"revision":1,"data":{"a":%s%s}}`, strings.Repeat("[", depth), strings.Repeat("]", depth))
	for _, path := range []string{revisions, revisions + "/deep"} {
		for _, accept := range []string{"application/yaml", "application/json;pretty=1"} {
			_, response := exchange(t, s, http.MethodGet, path, nil, "Accept", accept)
			converted, err := yaml.YAMLToJSON(response)
			if err != nil || len(response) > 1<<20 || !strings.Contains(string(converted), strings.Repeat("[", depth)) {
				t.Errorf("%s as %s has %d bytes (%v): %.200s", path, accept, len(response), err, response)
			}
		}
	}
}

// dialHTTP1 returns a connection on which the test writes requests itself.
func dialHTTP1(t *testing.T, config *rest.Config) *tls.Conn {
	t.Helper()
	security, err := rest.TLSConfigFor(config)
	harness.Must(t, err)
	conn, err := tls.Dial("tcp", strings.TrimPrefix(config.Host, "https://"), security)
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func expectStatusLine(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	if line, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(line, want) {
		t.Errorf("the server says %q (%v), want %s", line, err, want)
	}
}

func TestHeadersAndStalledBodies(t *testing.T) {
	t.Parallel()
	config := harness.Start(t).Config("admin")
	const headers = " HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer admin\r\n"
	for size, want := range map[int]string{1000 << 10: "200", 1100 << 10: "431"} {
		conn := dialHTTP1(t, config)
		_, _ = fmt.Fprint(conn, "GET /version", headers, "X-Padding: ", strings.Repeat("x", size), "\r\n\r\n") // the server may stop reading
		expectStatusLine(t, conn, want)
	}
	conn := dialHTTP1(t, config)
	_, err := fmt.Fprint(conn, "POST ", configMapsPath, "?timeout=300ms", headers, "Content-Length: 100\r\n\r\n{")
	harness.Must(t, err)
	expectStatusLine(t, conn, "504")
}

func impatient(c *config.Config) { c.HTTP.ClientTimeout = 3 * time.Second }

func TestSilentClientsAreHungUpOn(t *testing.T) {
	t.Parallel()
	_, config := startConfigured(t, impatient)
	beforeHandshake, err := net.Dial("tcp", strings.TrimPrefix(config.Host, "https://"))
	harness.Must(t, err)
	defer beforeHandshake.Close()
	amidHeaders := dialHTTP1(t, config)
	_, err = io.WriteString(amidHeaders, "GET /version HTTP/1.1\r\nHost: te")
	harness.Must(t, err)
	for _, conn := range []net.Conn{beforeHandshake, amidHeaders} {
		harness.Must(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
		if _, err := io.ReadAll(conn); err != nil {
			t.Errorf("the server has not closed the connection: %v", err)
		}
	}
}

// A freezingConn stops reading, as that of a suspended process does.
type freezingConn struct {
	net.Conn
	frozen *atomic.Bool
	thawed <-chan struct{}
}

func (c freezingConn) Read(into []byte) (int, error) {
	if c.frozen.Load() {
		<-c.thawed
	}
	return c.Conn.Read(into)
}

func TestStalledWatchersAreCutOffAndDelayNobody(t *testing.T) {
	t.Parallel()
	_, config := startConfigured(t, impatient)
	config.QPS = -1
	ctx, client := t.Context(), kubernetes.NewForConfigOrDie(speaking(config, runtime.ContentTypeProtobuf))
	configMaps := client.CoreV1().ConfigMaps("default")
	object, err := configMaps.Create(ctx, namedConfigMap("big"), metav1.CreateOptions{})
	harness.Must(t, err)
	options := metav1.ListOptions{FieldSelector: "metadata.name=big", ResourceVersion: object.ResourceVersion}

	var frozen atomic.Bool
	var stalled []io.ReadCloser
	stall := func(protocol string, freezes bool, watches int) {
		own := speaking(config, runtime.ContentTypeProtobuf)
		own.NextProtos = []string{protocol}
		own.Dial = func(dialing context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{}).DialContext(dialing, network, address)
			if err == nil && freezes {
				conn = freezingConn{conn, &frozen, ctx.Done()}
			}
			return conn, err
		}
		requests := kubernetes.NewForConfigOrDie(own).CoreV1().RESTClient()
		for range watches {
			stream, err := requests.Get().AbsPath(configMapsPath).Param("watch", "true").Param("resourceVersion", options.ResourceVersion).Stream(ctx)
			harness.Must(t, err)
			if !freezes {
				stalled = append(stalled, stream)
			}
		}
	}
	stall("http/1.1", false, 1)
	stall("h2", false, 1)
	// The windows of several streams are more than a socket holds.
	stall("h2", true, 4)
	frozen.Store(true)
	reading, err := configMaps.Watch(ctx, options)
	harness.Must(t, err)
	defer reading.Stop()

	const writes, size = 40, 1000 << 10
	for i := range writes {
		object.Data = map[string]string{"k": fmt.Sprint(i, strings.Repeat("x", size))}
		object, err = configMaps.Update(ctx, object, metav1.UpdateOptions{})
		harness.Must(t, err)
		if seen, ok := (<-reading.ResultChan()).Object.(metav1.Object); !ok || seen.GetResourceVersion() != object.ResourceVersion {
			t.Fatalf("the watcher that reads did not get write %d", i)
		}
	}
	harness.Eventually(t, func() error {
		metrics, err := client.RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
		for line := range strings.Lines(string(metrics)) {
			if strings.HasPrefix(line, "apiserver_longrunning_requests{") && strings.Contains(line, `scope="namespace"`) {
				if strings.HasSuffix(line, " 0\n") {
					return nil
				}
				return fmt.Errorf("stalled watches are still open: %s", line)
			}
		}
		return fmt.Errorf("the metrics do not count the watches (%w)", err)
	})
	for _, stream := range stalled {
		if got, _ := io.Copy(io.Discard, stream); got >= writes*size {
			t.Errorf("a stalled watcher was sent all %d bytes", got)
		}
	}
}

func TestPanicCostsOneRequest(t *testing.T) {
	t.Parallel()
	s, err := keelson.Start(t.Context(), keelson.Options{
		// With so few seats, one that a panic did not give back would be missed.
		Flags: []string{"--enable-priority-and-fairness=false", "--max-mutating-requests-inflight=1"},
		Admission: keelson.Admission{Validate: func(_ context.Context, w keelson.Write) error {
			if w.Name == "fatal" {
				panic("a bug")
			}
			return nil
		}},
	})
	harness.Must(t, err)
	defer s.Close()
	ctx, admin := t.Context(), kubernetes.NewForConfigOrDie(s.Config())
	const rbac = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings"
	harness.Must(t, admin.RESTClient().Post().AbsPath(rbac).Body([]byte(
		`{"metadata":{"name":"alice"},"roleRef":{"kind":"ClusterRole","name":"cluster-admin"},"subjects":[{"kind":"User","name":"alice"}]}`)).Do(ctx).Error())
	config := s.Config()
	config.Impersonate.UserName = "alice"
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	watching, err := configMaps.Watch(ctx, metav1.ListOptions{LabelSelector: "mine"})
	harness.Must(t, err)
	defer watching.Stop()

	for _, name := range []string{"fatal", "fatal", "next"} {
		object := namedConfigMap(name)
		object.Labels = map[string]string{"mine": "yes"}
		if _, err := configMaps.Create(ctx, object, metav1.CreateOptions{}); (err != nil) != (name == "fatal") {
			t.Errorf("creating %s gave %v", name, err)
		}
	}
	if seen, ok := (<-watching.ResultChan()).Object.(metav1.Object); !ok || seen.GetName() != "next" {
		t.Errorf("a watch on the same connection got %v", seen)
	}
	if code := codeOf(t, config, "/readyz"); code != http.StatusOK {
		t.Errorf("/readyz says %d", code)
	}
}
