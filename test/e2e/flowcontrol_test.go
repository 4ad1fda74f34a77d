package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/keelson/keelson/test/harness"
)

// flood sends writes as alice whose bodies never come, so that each keeps its seat or
// its place in a queue until the test ends. It returns the first refusal.
func flood(t *testing.T, s *harness.Server, requests int) *http.Response {
	answers, client := make(chan *http.Response, requests), s.Client(t, "alice")
	for range requests {
		body, silent := io.Pipe()
		t.Cleanup(func() { silent.Close() })
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+configMapsPath, body)
		harness.Must(t, err)
		go func() {
			if response, err := client.Do(request); err == nil {
				answers <- response
				response.Body.Close()
			}
		}()
	}
	return <-answers
}

// flag: token-auth-file
func TestFloodDoesNotStarveLeaderElection(t *testing.T) {
	t.Parallel()
	tokens := harness.File(t, "tokens.csv", []byte("alice,alice,alice\nscheduler,system:kube-scheduler,scheduler\n"))
	s := harness.Start(t, "--max-requests-inflight=10", "--max-mutating-requests-inflight=5",
		"--authorization-mode=AlwaysAllow", "--token-auth-file="+tokens, "--request-timeout=10m")
	// More than all the seats, and the six queues of fifty that one user may fill.
	refusal := flood(t, s, 400)
	if refusal.StatusCode != http.StatusTooManyRequests || refusal.Header.Get("Retry-After") == "" ||
		refusal.Header.Get("X-Kubernetes-PF-PriorityLevel-UID") == "" {
		t.Fatalf("the flood got %s with %v", refusal.Status, refusal.Header)
	}
	leases := kubernetes.NewForConfigOrDie(s.Config("scheduler")).CoordinationV1().Leases("kube-system")
	lease, err := leases.Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "kube-scheduler"}}, metav1.CreateOptions{})
	for i := 0; i < 20 && err == nil; i++ {
		lease.Spec.HolderIdentity = new(fmt.Sprint("term ", i))
		lease, err = leases.Update(t.Context(), lease, metav1.UpdateOptions{})
	}
	harness.Must(t, err)
}

// flag: enable-priority-and-fairness max-mutating-requests-inflight
func TestPlainLimitsWithoutFairness(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--enable-priority-and-fairness=false", "--max-mutating-requests-inflight=3", "--authorization-mode=AlwaysAllow")
	if refusal := flood(t, s, 4); refusal.StatusCode != http.StatusTooManyRequests {
		t.Fatalf("the fourth write got %s", refusal.Status)
	}
	_, err := kubernetes.NewForConfigOrDie(s.Config("bob")).CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	expectAnswer(t, s, http.MethodPost, configMapsPath, []byte(`{"metadata":{"name":"by-admin"}}`), http.StatusCreated, "")
}

func TestAQueuedRequestGivesUpBeforeItsTimeEnds(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--max-requests-inflight=1", "--max-mutating-requests-inflight=1", "--authorization-mode=AlwaysAllow", "--request-timeout=10m")
	flood(t, s, 320)
	// Bob's queues are empty, but no seat comes free.
	bob, admin := caller{s.Client(t, "bob"), s.URL}, caller{s.Client(t, "admin"), s.URL}
	harness.Must(t, bob.shows(configMapsPath+"?timeout=10s", http.StatusTooManyRequests))
	harness.Eventually(t, func() error { return admin.shows("/metrics", http.StatusOK, `reason="time-out"`) })
}

func TestAListTakesASeatForEachThousandObjects(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--authorization-mode=AlwaysAllow", "--request-timeout=10m")
	configMaps := configMapsOf(s.Config("admin"))
	// Together they are more than a stream's window, so a list that is not read keeps its seats.
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "a"}, Data: map[string]string{"k": strings.Repeat("v", 6<<10)}}
	for range 1000 {
		_, err := configMaps.Create(t.Context(), object, metav1.CreateOptions{})
		harness.Must(t, err)
	}
	alice := s.Config("alice")
	alice.DisableCompression = true
	unread, err := kubernetes.NewForConfigOrDie(alice).RESTClient().Get().AbsPath(configMapsPath).Stream(t.Context())
	harness.Must(t, err)
	defer unread.Close()
	harness.Must(t, caller{s.Client(t, "admin"), s.URL}.shows("/metrics", http.StatusOK, `current_executing_seats{flow_schema="global-default",priority_level="global-default"} 2`))
}
