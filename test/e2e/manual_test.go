package e2e

// These try statements of the manual that belong to no larger test.

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/test/harness"
)

// gate: RetryGenerateName
func TestAGeneratedNameThatIsTakenIsDrawnAgain(t *testing.T) {
	t.Parallel()
	drawn, taken := make(chan string, 8), make(chan struct{})
	s, err := keelson.Start(t.Context(), keelson.Options{Admission: keelson.Admission{Validate: func(_ context.Context, w keelson.Write) error {
		if object, isConfigMap := w.Object.(*corev1.ConfigMap); isConfigMap && object.GenerateName != "" {
			drawn <- object.Name
			<-taken
		}
		return nil
	}}})
	harness.Must(t, err)
	defer s.Close()
	configMaps := configMapsOf(s.Config())
	var first string
	go func() {
		defer close(taken)
		first = <-drawn
		if _, err := configMaps.Create(t.Context(), namedConfigMap(first), metav1.CreateOptions{}); err != nil {
			t.Error(err)
		}
	}()
	made, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "a"}}, metav1.CreateOptions{})
	harness.Must(t, err)
	<-taken
	if made.Name == first {
		t.Errorf("both are named %s", first)
	}
}

func TestATokenEndsAMinuteAfterItsObjectsDeletionTime(t *testing.T) {
	t.Parallel()
	start := time.Now().Truncate(time.Second)
	var ahead atomic.Int64
	now := func() time.Time { return start.Add(time.Duration(ahead.Load())) }
	_, admin := startIn(t, controlplane.Environment{Now: now}, func(*config.Config) {})
	_, robot := createRobot(t, admin)
	secrets := kubernetes.NewForConfigOrDie(admin).CoreV1().Secrets("default")
	_, err := secrets.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s", Finalizers: []string{"example.test/hold"}}}, metav1.CreateOptions{})
	harness.Must(t, err)
	bound := bearing(admin, robotToken(t, admin, authenticationv1.TokenRequestSpec{BoundObjectRef: &authenticationv1.BoundObjectReference{Kind: "Secret", Name: "s"}}))
	harness.Must(t, secrets.Delete(t.Context(), "s", metav1.DeleteOptions{}))
	ahead.Store(int64(59 * time.Second))
	expectIdentity(t, bound, robot)
	ahead.Store(int64(61 * time.Second))
	expectIdentity(t, bound, "401")
}

// kube-apiserver answers 500, so this is not among the steps of the transcript whose configuration it uses.
func TestALimitedScopeNeedsAQuota(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--admission-control-config-file=../transcript/testdata/admission/configured.yaml", "--disable-admission-plugins=ServiceAccount")
	create(t, s, "/apis/scheduling.k8s.io/v1/priorityclasses", `{"metadata":{"name":"high"},"value":1}`)
	pod := []byte(`{"metadata":{"name":"a"},"spec":{"priorityClassName":"high","containers":[{"name":"c","image":"i"}]}}`)
	expectAnswer(t, s, http.MethodPost, "/api/v1/namespaces/default/pods", pod, http.StatusForbidden, "insufficient quota to match these scopes")
}

func TestASecondSignalEndsTheServerAtOnce(t *testing.T) {
	t.Parallel()
	server, kubeconfig := startCommand(t, t.TempDir(), "--secure-port=0", "--shutdown-delay-duration=1h")
	admin := callerOf(t, kubeconfig)
	harness.Must(t, server.Process.Signal(syscall.SIGINT))
	harness.Eventually(t, func() error { return admin.shows("/readyz", http.StatusInternalServerError) })
	harness.Must(t, server.Process.Signal(syscall.SIGTERM))
	defer time.AfterFunc(time.Minute, func() { _ = server.Process.Kill() }).Stop()
	if err := server.Wait(); !strings.Contains(fmt.Sprint(err), "terminated") {
		t.Errorf("the server ended with %v", err)
	}
}

func TestWhatMonitoringGets(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--token-auth-file="+harness.File(t, "tokens", []byte("admin,admin,1,system:masters\nscraper,scraper,2,system:monitoring")))
	admin, scraper := caller{s.Client(t, "admin"), s.URL}, caller{s.Client(t, "scraper"), s.URL}
	harness.Must(t, scraper.shows("/metrics/slis", http.StatusOK))
	harness.Must(t, scraper.shows("/debug/pprof/heap", http.StatusForbidden))
	for _, absent := range []string{"/debug/pprof/cmdline", "/debug/pprof/symbol"} {
		harness.Must(t, admin.shows(absent, http.StatusNotFound))
	}
	harness.Must(t, admin.shows("/readyz", http.StatusOK))
	harness.Must(t, admin.shows(configMapsPath, http.StatusOK))
	expectIdentity(t, s.Config("wrong"), "401")
	// The series that TestMetrics does not look at.
	harness.Eventually(t, func() error {
		return scraper.shows("/metrics", http.StatusOK, `apiserver_request_total{code="401"`, `apiserver_request_total{code="403"`,
			"apiserver_response_sizes_bucket{", "apiserver_resource_objects{", "apiserver_client_certificate_expiration_seconds_count",
			"apiserver_flowcontrol_dispatched_requests_total{", "apiserver_flowcontrol_request_wait_duration_seconds_count{",
			"apiserver_flowcontrol_request_execution_seconds_count{", "apiserver_flowcontrol_current_inqueue_requests{flow_schema=",
			"apiserver_flowcontrol_current_executing_seats{flow_schema=", "process_cpu_seconds_total")
	})
	harness.Must(t, scraper.shows("/metrics/slis", http.StatusOK, "kubernetes_healthchecks_total{"))
}

type Shelf struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Jars              []Jar `json:"jars" patchStrategy:"merge" patchMergeKey:"name"`
}

type Jar struct {
	Name string `json:"name"`
}

func (s *Shelf) DeepCopyObject() runtime.Object { return keelson.DeepCopy(s) }

func TestAGoTypesListIsMergedByItsKey(t *testing.T) {
	t.Parallel()
	s, err := keelson.Start(t.Context(), keelson.Options{Resources: []keelson.Resource{keelson.Kind[*Shelf]{
		GroupVersion: schema.GroupVersion{Group: "pantry.example.com", Version: "v1"}, Plural: "shelves", ClusterScoped: true,
	}}})
	harness.Must(t, err)
	defer s.Close()
	client := kubernetes.NewForConfigOrDie(s.Config()).RESTClient()
	for i, patch := range []types.PatchType{types.ApplyPatchType, types.ApplyPatchType, types.StrategicMergePatchType} {
		body := fmt.Appendf(nil, `{"apiVersion":"pantry.example.com/v1","kind":"Shelf","metadata":{"name":"a"},"jars":[{"name":"jar%d"}]}`, i)
		reply, err := client.Patch(patch).AbsPath("/apis/pantry.example.com/v1/shelves/a").Param("fieldManager", fmt.Sprint("m", i)).Body(body).DoRaw(t.Context())
		if err != nil || strings.Count(string(reply), `{"name":"jar`) != i+1 {
			t.Errorf("%s gave %s, %v", patch, reply, err)
		}
	}
}

func TestAProgramsAdmissionRunsBetweenPluginsAndPolicies(t *testing.T) {
	t.Parallel()
	s, err := keelson.Start(t.Context(), keelson.Options{
		Flags: []string{"--disable-admission-plugins=ServiceAccount"},
		Admission: keelson.Admission{
			Mutate: func(_ context.Context, w keelson.Write) error {
				if pod, isPod := w.Object.(*corev1.Pod); isPod {
					pod.Labels = map[string]string{"tolerations": fmt.Sprint(len(pod.Spec.Tolerations))}
				}
				return nil
			},
			Validate: func(_ context.Context, w keelson.Write) error {
				if w.Name == "unwanted" {
					return errors.New("the program refuses")
				}
				return nil
			},
		},
	})
	harness.Must(t, err)
	defer s.Close()
	post := func(path, body string) error {
		return kubernetes.NewForConfigOrDie(s.Config()).RESTClient().Post().AbsPath(path).Body([]byte(body)).Do(t.Context()).Error()
	}
	const group = "/apis/admissionregistration.k8s.io/v1/"
	harness.Must(t, post(group+"validatingadmissionpolicies", `{"metadata":{"name":"a"},"spec":{
		"matchConstraints":{"resourceRules":[{"operations":["CREATE"],"apiGroups":[""],"apiVersions":["v1"],"resources":["pods"]}]},
		"validations":[{"expression":"false","messageExpression":"'the policy sees ' + object.metadata.labels.tolerations"}]}}`))
	harness.Must(t, post(group+"validatingadmissionpolicybindings", `{"metadata":{"name":"a"},"spec":{"policyName":"a","validationActions":["Deny"]}}`))
	// The plugin DefaultTolerationSeconds adds two.
	for name, want := range map[string]string{"any": "the policy sees 2", "unwanted": "the program refuses"} {
		err := post("/api/v1/namespaces/default/pods", `{"metadata":{"name":"`+name+`"},"spec":{"containers":[{"name":"c","image":"i"}]}}`)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %s", name, err, want)
		}
	}
}

func TestHistoryNamesTheImpersonatedUser(t *testing.T) {
	t.Parallel()
	s := harness.Start(t)
	acting := s.Config("admin")
	acting.Impersonate.UserName, acting.Impersonate.Groups = "carol", []string{"system:masters"}
	_, err := configMapsOf(acting).Create(t.Context(), namedConfigMap("a"), metav1.CreateOptions{})
	harness.Must(t, err)
	admin := s.Kubeconfig(t, "admin")
	expectHistory(t, admin, true, `create by carol\n.*managedFields`, "cm/a", "--show-managed-fields", "--context=test")
	expectHistory(t, admin, true, `kind: History\n.*user: carol\n`, "cm/a", "-oyaml")
	expectHistory(t, admin, false, `other`, "cm/a", "--context=other")
}

func TestASavedObjectIsAppliedAtEachStart(t *testing.T) {
	t.Parallel()
	manifest := harness.File(t, "saved.yaml", []byte(`apiVersion: v1
kind: ConfigMap
metadata: {name: saved, uid: former, resourceVersion: "987654", managedFields: [{manager: former, operation: Update}]}
data: {k: saved}
---
{apiVersion: v1, kind: ConfigMap, metadata: {generateName: new-, labels: {generated: "yes"}}}`))
	home := t.TempDir()
	for starts := 1; starts <= 2; starts++ {
		server, kubeconfig := startCommand(t, home, "--secure-port=0", "--apply", manifest)
		configMaps := configMapsOf(configIn(t, kubeconfig))
		saved, err := configMaps.Get(t.Context(), "saved", metav1.GetOptions{})
		harness.Must(t, err)
		if saved.UID == "former" || saved.Data["k"] != "saved" || len(saved.ManagedFields) != 1 || saved.ManagedFields[0].Manager != "keelson" {
			t.Errorf("after start %d the object is %v", starts, saved)
		}
		saved.Data["k"] = "changed"
		_, err = configMaps.Update(t.Context(), saved, metav1.UpdateOptions{})
		harness.Must(t, err)
		generated, err := configMaps.List(t.Context(), metav1.ListOptions{LabelSelector: "generated"})
		harness.Must(t, err)
		if len(generated.Items) != starts {
			t.Errorf("%d starts made %d objects from a generateName", starts, len(generated.Items))
		}
		harness.Must(t, server.Process.Signal(syscall.SIGTERM))
		harness.Must(t, server.Wait())
	}
}
