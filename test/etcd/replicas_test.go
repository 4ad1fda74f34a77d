package etcd_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/test/harness"
)

func startPair(t *testing.T, flags ...string) (*member, [2]replica) {
	m := startEtcd(t, 1)[0]
	return m, [2]replica{start(t, onEtcd(m.url()), flags...), start(t, onEtcd(m.url()), flags...)}
}

func TestEachReplicaReadsTheOthersWrites(t *testing.T) {
	t.Parallel()
	_, pair := startPair(t)
	for i := range 100 {
		made := pair[i%2].create(t, fmt.Sprint("n", i))
		if got, err := pair[1-i%2].configMaps().Get(t.Context(), made.Name, metav1.GetOptions{}); err != nil || got.ResourceVersion != made.ResourceVersion {
			t.Fatalf("just after %s was written, the other replica gave %v, %v", made.Name, got, err)
		}
	}
}

func TestWatchAndContinueTokenMove(t *testing.T) {
	t.Parallel()
	m, pair := startPair(t)
	for _, name := range []string{"a", "b", "c"} {
		pair[0].create(t, name)
	}
	// No watch tells the second replica of this revision.
	m.put(t, "outside the prefix", "")
	first, err := pair[0].configMaps().List(t.Context(), metav1.ListOptions{Limit: 1})
	harness.Must(t, err)
	expectRest := func() {
		t.Helper()
		rest, err := pair[1].configMaps().List(t.Context(), metav1.ListOptions{Continue: first.Continue})
		if err != nil || namesOf(rest) != "b c" || rest.ResourceVersion != first.ResourceVersion {
			t.Fatalf("the list goes on with %v, %v", rest, err)
		}
	}
	expectRest()
	harness.Must(t, pair[0].configMaps().Delete(t.Context(), "b", metav1.DeleteOptions{}))
	pair[1].create(t, "d")
	expectRest()

	watcher, err := pair[1].configMaps().Watch(t.Context(), metav1.ListOptions{ResourceVersion: first.ResourceVersion})
	harness.Must(t, err)
	defer watcher.Stop()
	expectEvent(t, watcher, watch.Deleted, "b")
	expectEvent(t, watcher, watch.Added, "d")
}

// flag: service-cluster-ip-range
func TestAddressesAndPortsAreHandedOutOnce(t *testing.T) {
	t.Parallel()
	// The range has 14 addresses, and the kubernetes Service takes one.
	const free = 13
	_, pair := startPair(t, "--service-cluster-ip-range=127.77.0.0/28", "--service-node-port-range=30000-30039")
	var clients sync.WaitGroup
	for i := range 2 * free {
		clients.Go(func() {
			_, err := pair[i%2].CoreV1().Services("kube-public").Create(t.Context(), &corev1.Service{
				ObjectMeta: named(fmt.Sprint("s", i)),
				Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Name: "a", Port: 1}, {Name: "b", Port: 2}}},
			}, metav1.CreateOptions{})
			if err != nil && !mentions(err, "full") {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	list, err := pair[0].CoreV1().Services("kube-public").List(t.Context(), metav1.ListOptions{})
	harness.Must(t, err)
	addresses, ports := sets.New[string](), sets.New[int32]()
	for _, service := range list.Items {
		addresses.Insert(service.Spec.ClusterIP)
		ports.Insert(service.Spec.Ports[0].NodePort, service.Spec.Ports[1].NodePort)
	}
	if len(list.Items) != free || len(addresses) != free || len(ports) != 2*free {
		t.Errorf("%d Services have the addresses %v and the ports %v", len(list.Items), sets.List(addresses), sets.List(ports))
	}
}

func TestQuotaIsSpentOnce(t *testing.T) {
	t.Parallel()
	_, pair := startPair(t)
	amount := func(n string) corev1.ResourceList { return corev1.ResourceList{"configmaps": resource.MustParse(n)} }
	quotas := pair[0].CoreV1().ResourceQuotas("default")
	quota, err := quotas.Create(t.Context(), &corev1.ResourceQuota{ObjectMeta: named("q"), Spec: corev1.ResourceQuotaSpec{Hard: amount("10")}}, metav1.CreateOptions{})
	harness.Must(t, err)
	quota.Status = corev1.ResourceQuotaStatus{Hard: amount("10"), Used: amount("0")}
	_, err = quotas.UpdateStatus(t.Context(), quota, metav1.UpdateOptions{})
	harness.Must(t, err)
	var clients sync.WaitGroup
	var admitted atomic.Int32
	for i := range 40 {
		clients.Go(func() {
			if _, err := pair[i%2].configMaps().Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named(fmt.Sprint("n", i))}, metav1.CreateOptions{}); err == nil {
				admitted.Add(1)
			} else if !apierrors.IsForbidden(err) {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	if admitted.Load() != 10 {
		t.Errorf("a quota of 10 admitted %d", admitted.Load())
	}
}

// flag: advertise-address endpoint-reconciler-type
func TestEndpointsFollowTheLiveServers(t *testing.T) {
	t.Parallel()
	m := startEtcd(t, 1)[0]
	route := newLink(t, m.address())
	at := func(url, address string) replica {
		return start(t, onEtcd(url), "--endpoint-reconciler-type=lease", "--advertise-address="+address)
	}
	lasting, stopping := at(m.url(), "127.0.0.11"), at(m.url(), "127.0.0.12")
	at("http://"+route.address, "127.0.0.13")
	await := func(want string) {
		t.Helper()
		harness.Eventually(t, func() error {
			slice, err := lasting.DiscoveryV1().EndpointSlices("default").Get(t.Context(), "kubernetes", metav1.GetOptions{})
			harness.Must(t, err)
			endpoints, err := lasting.CoreV1().Endpoints("default").Get(t.Context(), "kubernetes", metav1.GetOptions{})
			harness.Must(t, err)
			var got []string
			for _, endpoint := range slice.Endpoints {
				got = append(got, endpoint.Addresses...)
			}
			for _, address := range endpoints.Subsets[0].Addresses {
				got = append(got, address.IP)
			}
			if strings.Join(got, " ") != want+" "+want {
				return fmt.Errorf("the EndpointSlice and the Endpoints have %v, want %s", got, want)
			}
			return nil
		})
	}
	await("127.0.0.11 127.0.0.12 127.0.0.13")
	harness.Must(t, stopping.Stop())
	await("127.0.0.11 127.0.0.13")
	route.setDown(true)
	await("127.0.0.11")
}
