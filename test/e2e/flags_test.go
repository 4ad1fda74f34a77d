package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/test/harness"
)

func TestPodSecurityExemptions(t *testing.T) {
	t.Parallel()
	config := harness.File(t, "admission.yaml", []byte(`apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: PodSecurity
  configuration:
    apiVersion: pod-security.admission.config.k8s.io/v1
    kind: PodSecurityConfiguration
    defaults: {enforce: baseline}
    exemptions: {namespaces: [kube-system], usernames: [alice], runtimeClasses: [sandbox]}
`))
	s := harness.Start(t, "--admission-control-config-file="+config, "--authorization-mode=AlwaysAllow",
		"--disable-admission-plugins=ServiceAccount,RuntimeClass")
	for _, c := range []struct {
		user, namespace, runtimeClass string
		exempt                        bool
	}{
		{"bob", "default", "plain", false},
		{"alice", "default", "plain", true},
		{"bob", "kube-system", "plain", true},
		{"bob", "default", "sandbox", true},
	} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "a"},
			Spec:       corev1.PodSpec{HostPID: true, RuntimeClassName: &c.runtimeClass, Containers: []corev1.Container{{Name: "c", Image: "i"}}},
		}
		_, err := kubernetes.NewForConfigOrDie(s.Config(c.user)).CoreV1().Pods(c.namespace).Create(t.Context(), pod, metav1.CreateOptions{})
		if c.exempt && err != nil || !c.exempt && !apierrors.IsForbidden(err) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestAuditLogFlags(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ flags, want string }{
		{"--audit-log-format=legacy", ` AUDIT: id="`},
		{"--audit-log-truncate-enabled --audit-log-truncate-max-event-size=2000", `"audit.k8s.io/truncated":"true"`},
		{"--audit-log-mode=batch --audit-log-batch-max-size=100 --audit-log-batch-max-wait=10ms", `"verb":"create"`},
		{"--audit-log-mode=batch --audit-log-batch-max-size=1 --audit-log-batch-max-wait=1h", `"verb":"create"`},
	} {
		t.Run(c.flags, func(t *testing.T) {
			log := filepath.Join(t.TempDir(), "audit.log")
			policy := auditPolicy(t, "omitStages: [RequestReceived]\nrules: [{level: Request}]")
			s := harness.Start(t, append(strings.Fields(c.flags), "--audit-log-path="+log, policy)...)
			large := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string]string{"k": strings.Repeat("v", 4000)}}
			_, err := kubernetes.NewForConfigOrDie(s.Config("admin")).CoreV1().ConfigMaps("default").Create(t.Context(), large, metav1.CreateOptions{})
			harness.Must(t, err)
			harness.Eventually(t, func() error {
				text, err := os.ReadFile(log)
				if err == nil && !strings.Contains(string(text), c.want) {
					return fmt.Errorf("the log lacks %s:\n%s", c.want, text)
				}
				return err
			})
		})
	}
}

func TestDisabledMetrics(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]bool{"--disabled-metrics=other": true, "--disabled-metrics=apiserver_request_total": false} {
		client := kubernetes.NewForConfigOrDie(harness.Start(t, flag).Config("admin"))
		_, err := client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
		harness.Must(t, err)
		harness.Eventually(t, func() error {
			text, err := client.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
			harness.Must(t, err)
			if !strings.Contains(string(text), "apiserver_request_duration_seconds") || strings.Contains(string(text), "apiserver_request_total") != want {
				return fmt.Errorf("with %s, /metrics is:\n%s", flag, text)
			}
			return nil
		})
	}
}
