package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/keelsontest"
	"github.com/keelson/keelson/test/harness"
)

// at returns the flags of a level, whatever the environment says.
func at(release string, gates ...string) []string {
	return []string{"--kubernetes-version=" + release, "--feature-gates=" + strings.Join(gates, ",")}
}

func versionOf(t *testing.T, config *rest.Config) *version.Info {
	t.Helper()
	info, err := kubernetes.NewForConfigOrDie(config).Discovery().ServerVersion()
	harness.Must(t, err)
	return info
}

func TestLevelsRunSideBySide(t *testing.T) {
	t.Parallel()
	const pod = `{"metadata":{"name":"a"},"spec":{"hostnameOverride":"h","schedulingGroup":{},"containers":[{"name":"a","image":"a"}]}}`
	envs := map[level.Release]*keelsontest.Env{}
	for _, release := range level.Releases() {
		envs[release] = keelsontest.Start(t, keelsontest.Options{KubernetesVersion: release.String()}).Fork(t)
	}
	for release, env := range envs {
		env.Settle(t)
		client := kubernetes.NewForConfigOrDie(env.Config())
		var created corev1.Pod
		result := client.CoreV1().RESTClient().Post().AbsPath("/api/v1/namespaces/default/pods").Body([]byte(pod)).Do(t.Context())
		harness.Must(t, result.Into(&created))
		_, roleErr := client.RbacV1().ClusterRoles().Get(t.Context(), "system:cluster-trust-bundle-discovery", metav1.GetOptions{})
		got := fmt.Sprint(versionOf(t, env.Config()).Minor, " ", created.Spec.HostnameOverride != nil, len(result.Warnings()) == 0, roleErr == nil)
		if want := fmt.Sprint(int(release), release >= 35, release >= 36, release >= 37); got != want {
			t.Errorf("minor, a gated field kept, a newer field known, a newer role: got %s, want %s", got, want)
		}
	}
}

// flag: kubernetes-version emulated-version min-compatibility-version
func TestChoosingALevel(t *testing.T) {
	t.Setenv(level.Variable, "1.35")
	for flags, want := range map[string]string{
		"":                                 "v1.35.7+keelson 35 34",
		"--kubernetes-version=latest":      "v1.37.2+keelson 37 36",
		"--emulated-version=kube=1.36":     "v1.36.3+keelson 36 35",
		"--min-compatibility-version=1.35": "v1.35.7+keelson 35 35",
		"--kubernetes-version=v1.37.0 --emulated-version=1.34": "v1.37.2+keelson 34 33",
	} {
		info := versionOf(t, harness.Start(t, strings.Fields(flags)...).Config("admin"))
		if got := info.GitVersion + " " + info.EmulationMinor + " " + info.MinCompatibilityMinor; got != want {
			t.Errorf("%q gave %s, want %s", flags, got, want)
		}
	}
	_, err := keelsontest.New(keelsontest.Options{KubernetesVersion: "1.12"})
	if want := `keelsontest: Options.KubernetesVersion: keelson does not serve Kubernetes "1.12": choose 1.34,`; !strings.HasPrefix(fmt.Sprint(err), want) {
		t.Errorf("an unknown release gave %v", err)
	}
}

func TestEnvtestFoldersHaveTheirLevel(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	for _, release := range []string{"1.35", "1.36"} {
		dir, err := program(t, home, "keelson", "envtest", "--kubernetes-version="+release+".x").Output()
		harness.Must(t, err)
		out, err := exec.Command(filepath.Join(strings.TrimSpace(string(dir)), "kube-apiserver"), "--version").CombinedOutput()
		if err != nil || !strings.HasPrefix(string(out), "Kubernetes v"+release) {
			t.Errorf("the folder of %s says %s (%v)", release, out, err)
		}
	}
}

// switched: ComponentFlagz ComponentStatusz
func TestFlagzAndStatusz(t *testing.T) {
	t.Parallel()
	old := harness.Start(t, at("1.34", "ComponentFlagz=true", "ComponentStatusz=true")...)
	current := harness.Start(t, append(at("1.36"), "--event-ttl=2h")...)
	const object = ";g=config.k8s.io;v=v1beta1;as="
	for _, c := range []struct {
		s                  *harness.Server
		path, accept, want string
	}{
		{old, "/flagz", "text/plain", "\nfeature-gates=ComponentFlagz=true,ComponentStatusz=true\n"},
		{old, "/flagz", "application/json" + object + "Flagz", "media type not acceptable"},
		{old, "/statusz", "*/*", "Paths: /debug /flagz /healthz /livez /metrics /readyz /statusz /version\n"},
		{current, "/flagz", "application/json" + object + "Flagz", `"event-ttl":"2h"`},
		{current, "/flagz", "application/json" + object + "Flagz", `"request-timeout":"1m0s"`},
		{current, "/flagz", "application/json", `"code":406`},
		{current, "/statusz", "application/yaml" + object + "Statusz", "binaryVersion: 1.36.3\n"},
		{current, "/statusz", "", "Emulation version: 1.36\n"},
	} {
		if _, body := exchange(t, c.s, http.MethodGet, c.path, nil, "Accept", c.accept); !strings.Contains(string(body), c.want) {
			t.Errorf("%s as %q lacks %q: %.500s", c.path, c.accept, c.want, body)
		}
	}
	if code := codeOf(t, current.Config("alice"), "/flagz"); code != http.StatusForbidden {
		t.Errorf("an ordinary user gets %d", code)
	}
}

// switched: WatchListCompression
func TestInitialEventsAreCompressedAndLaterOnesArrive(t *testing.T) {
	t.Parallel()
	const query = "?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&labelSelector=mine"
	for release, compressed := range map[string]bool{"1.36": false, "1.37": true} {
		s := harness.Start(t, at(release)...)
		create(t, s, configMapsPath, `{"metadata":{"name":"c0","labels":{"mine":""}}}`)
		response, err := s.Client(t, "admin").Get(s.URL + configMapsPath + query)
		harness.Must(t, err)
		defer response.Body.Close()
		if response.Uncompressed != compressed {
			t.Errorf("at %s, compressed is %v", release, response.Uncompressed)
		}
		events := json.NewDecoder(response.Body)
		// Each event must arrive before the next is caused.
		for i, want := range []string{"ADDED", "BOOKMARK", "ADDED", "ADDED"} {
			if i > 1 {
				create(t, s, configMapsPath, `{"metadata":{"name":"c%d","labels":{"mine":""}},"data":{"k":%q}}`, i, strings.Repeat("x", i<<15))
			}
			var event metav1.WatchEvent
			if err := events.Decode(&event); err != nil || event.Type != want {
				t.Fatalf("at %s, event %d is %s (%v)", release, i, event.Type, err)
			}
		}
	}
}

// switched: APIResponseCompression APIServerIdentity
func TestServerGatesSwitchOff(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, at("1.34", "APIResponseCompression=false", "APIServerIdentity=false")...)
	create(t, s, configMapsPath, `{"metadata":{"name":"a"},"data":{"k":%q}}`, strings.Repeat("x", 200<<10))
	if response, _ := exchange(t, s, http.MethodGet, configMapsPath, nil); response.Uncompressed {
		t.Error("a large list was compressed")
	}
	// A server with an identity has made its Lease by the time that one started later has.
	const leases = "/apis/coordination.k8s.io/v1/leases"
	awaitAnswer(t, harness.Start(t), leases, "holderIdentity")
	expectAnswer(t, s, http.MethodGet, leases, nil, http.StatusOK, `"items":[]`)
}

// switched: OpenAPIEnums
func TestOpenAPIFollowsTheLevel(t *testing.T) {
	t.Parallel()
	const core, apps = "/openapi/v3/api/v1", "/openapi/v3/apis/apps/v1"
	for _, c := range []struct {
		flags      []string
		path, text string
		want       bool
	}{
		{at("1.34"), core, `"enum":`, true},
		{at("1.34", "OpenAPIEnums=false"), core, `"enum":`, false},
		{at("1.34", "OpenAPIEnums=false"), "/openapi/v2", "Possible enum values", false},
		{at("1.35"), core, `"schedulingGroup"`, false},
		{at("1.36"), core, `"schedulingGroup"`, true},
		{at("1.35"), apps, `{"group":"batch","kind":"DeleteOptions"`, true},
		{at("1.36"), apps, `{"group":"batch",`, false},
		{at("1.36"), apps, `{"group":"apps","version":"v1","kind":"DeleteOptions"}`, true},
	} {
		response, body := exchange(t, harness.Start(t, c.flags...), http.MethodGet, c.path, nil)
		if got := strings.Contains(string(body), c.text); got != c.want || response.StatusCode != http.StatusOK {
			t.Errorf("%+v: got %d and %v", c, response.StatusCode, got)
		}
	}
}

func TestRequestsThatChangedWithoutAGate(t *testing.T) {
	t.Parallel()
	const lease = `{"metadata":{"name":"a","deletionTimestamp":"2020-01-01T00:00:00Z"}}`
	for _, release := range level.Releases() {
		s := harness.Start(t, at(release.String())...)
		malformed, _ := exchange(t, s, http.MethodDelete, configMapsPath+"/a", []byte(`{"gracePeriodSeconds":"soon"}`))
		_, put := exchange(t, s, http.MethodPut, "/apis/coordination.k8s.io/v1/namespaces/default/leases/a", []byte(lease))
		service, _ := exchange(t, s, http.MethodPost, "/api/v1/namespaces/default/services?dryRun=All",
			[]byte(`{"metadata":{"name":"a"},"spec":{"ports":[{"port":1}],"externalIPs":["192.0.2.1"]}}`))
		got := [3]bool{
			malformed.StatusCode == http.StatusBadRequest, strings.Contains(service.Header.Get("Warning"), "externalIPs is deprecated"),
			!strings.Contains(string(put), "2020-01-01"),
		}
		if want := [3]bool{release >= 35, release >= 36, release >= 37}; got != want {
			t.Errorf("at %s, bad options are 400, external IPs warn, and a PUT's deletion timestamp is wiped: %v", release, got)
		}
	}
}

// flag: tls-curve-preferences
func TestCurvePreferences(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, append(at("1.36"), "--tls-curve-preferences=24")...)
	for curve, allowed := range map[tls.CurveID]bool{tls.CurveP384: true, tls.X25519: false} {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(s.URL, "https://"), &tls.Config{InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{curve}})
		if err == nil {
			harness.Must(t, conn.Close())
		}
		if allowed != (err == nil) {
			t.Errorf("%v gave %v", curve, err)
		}
	}
}

func TestSettingsThatALevelRefuses(t *testing.T) {
	t.Parallel()
	ca := harness.File(t, "ca.crt", authorityNamed(t, "ca").CertPEM)
	for _, c := range []struct {
		refusing, taking string
		flags            []string
		want             string
	}{
		{"1.35", "1.34", []string{"--client-ca-file=" + ca, "--requestheader-client-ca-file=" + ca}, "set --requestheader-allowed-names"},
		{"1.35", "1.36", []string{"--tls-curve-preferences=29"}, "has no --tls-curve-preferences"},
		{"1.35", "1.36", []string{auditPolicy(t, `rules: [{level: None, resources: [{group: "*"}]}]`)}, "needs Kubernetes 1.36"},
		{"1.37", "1.36", []string{"--endpoint-reconciler-type=lease"}, "may not be in the loopback range"},
		{"1.34", "1.35", []string{"--runtime-config=storagemigration.k8s.io/v1beta1=true"}, "does not serve storagemigration.k8s.io/v1beta1 at Kubernetes 1.34"},
	} {
		harness.Start(t, append(at(c.taking), c.flags...)...)
		if _, err := harness.TryStart(t.Context(), t, append(at(c.refusing), c.flags...)...); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%v at %s gave %v, want %q", c.flags, c.refusing, err, c.want)
		}
	}
}

// From 1.37 on, an update that cannot be tracked keeps the managedFields, so those do not show that an object fits its schema.
func TestApplyFailsOnALiveObjectWhoseListItemHasNoKey(t *testing.T) {
	t.Parallel()
	const path = "/api/v1/namespaces/default/serviceaccounts"
	s := harness.Start(t, at("1.37")...)
	create(t, s, path, `{"metadata":{"name":"keyless","labels":{"a":"b"}}}`)
	mergePatch(t, s, path+"/keyless", `{"secrets":[{}]}`)
	intent := `{"apiVersion":"v1","kind":"ServiceAccount","metadata":{"name":"keyless","labels":{"c":"d"}}}`
	_, err := kubernetes.NewForConfigOrDie(s.Config("admin")).CoreV1().ServiceAccounts("default").
		Patch(t.Context(), "keyless", types.ApplyPatchType, []byte(intent), metav1.PatchOptions{FieldManager: "m"})
	if !strings.Contains(fmt.Sprint(err), "failed to create typed live object") {
		t.Errorf("the apply gives %v", err)
	}
}
