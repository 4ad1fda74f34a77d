package allocator_test

import (
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/apis/core/allocator"
	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A cluster is a registry of the built-in kinds, with a clock that the test moves.
type cluster struct {
	*testing.T
	registry *registry.Registry
	network  *system.ServiceNetwork
	services client.Client[*corev1.Service]
	records  client.Client[*networkingv1.IPAddress]
	now      time.Time
}

func newCluster(t *testing.T, ranges ...string) *cluster { return newClusterOn(t, nil, ranges...) }

func newClusterOn(t *testing.T, journal mvcc.Journal, ranges ...string) *cluster {
	config := core.Config{NodePorts: utilnet.PortRange{Base: 30000, Size: 30}}
	for _, r := range ranges {
		config.ServiceRanges = append(config.ServiceRanges, netip.MustParsePrefix(r))
	}
	c := &cluster{T: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	store, err := mvcc.Open(mvcc.Options{Journal: journal})
	c.must(err)
	t.Cleanup(func() { c.must(store.Close()) })
	c.registry = registry.New(registry.Config{
		Store: store, Now: func() time.Time { return c.now },
		Resources: append(apis.Resources(config, core.Deps{}), allocator.PortsResource()),
	})
	c.services, c.records = client.For[*corev1.Service](c.registry), client.For[*networkingv1.IPAddress](c.registry)
	c.network = &system.ServiceNetwork{
		Registry: c.registry, Ranges: config.ServiceRanges, NodePorts: config.NodePorts,
		Advertised: netip.MustParseAddrPort("127.0.0.1:6443"), KeepsEndpoints: true,
	}
	c.must(c.network.Reconcile(t.Context()))
	return c
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func newService(name string, kind corev1.ServiceType) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec:       corev1.ServiceSpec{Type: kind, Ports: []corev1.ServicePort{{Port: 80}}},
	}
}

func (c *cluster) create(s *corev1.Service) *corev1.Service {
	c.Helper()
	s, err := c.services.Create(c.Context(), s)
	c.must(err)
	return s
}

func (c *cluster) update(name string, change func(*corev1.ServiceSpec)) error {
	_, err := c.services.Update(c.Context(), "default", name, func(s *corev1.Service) error { change(&s.Spec); return nil })
	return err
}

// recorded lists the addresses and ports that are taken.
func (c *cluster) recorded() []string {
	var taken []string
	for _, entry := range c.records.Entries("", nil) {
		taken = append(taken, entry.Name())
	}
	if bitmap, err := client.For[*corev1.RangeAllocation](c.registry).Get(c.Context(), "", "servicenodeports"); err == nil {
		bits := new(big.Int).SetBytes(bitmap.Data)
		for i := range bits.BitLen() {
			if bits.Bit(i) == 1 {
				taken = append(taken, strconv.Itoa(30000+i))
			}
		}
	}
	slices.Sort(taken)
	return taken
}

// expect requires that exactly what the Services hold is taken, each by one Service, and that this is count things.
func (c *cluster) expect(count int) {
	c.Helper()
	services, err := c.services.List(c.Context(), "", nil)
	c.must(err)
	var held []string
	for _, s := range services {
		held = append(held, s.Spec.ClusterIPs...)
		for port := range allocator.NodePorts(s) {
			held = append(held, fmt.Sprint(port))
		}
	}
	slices.Sort(held)
	if taken := c.recorded(); !slices.Equal(held, taken) || len(held) != count {
		c.Fatalf("want %d taken; Services hold %v, and the records have %v", count, held, taken)
	}
}

func TestConcurrentCreatesFillTheRangeExactly(t *testing.T) {
	c := newCluster(t, "127.1.0.0/27") // 30 addresses, and one is the default Service's
	var creates sync.WaitGroup
	for i := range 40 {
		creates.Go(func() {
			_, err := c.services.Create(t.Context(), newService(fmt.Sprint("s", i), corev1.ServiceTypeNodePort))
			if err != nil && !strings.Contains(err.Error(), "range is full") {
				t.Error(err)
			}
		})
	}
	creates.Wait()
	c.expect(1 + 2*29)
}

func TestFailedWritesAndDryRunsTakeNothing(t *testing.T) {
	c := newCluster(t, "127.1.0.0/24")
	first := c.create(newService("a", corev1.ServiceTypeNodePort))
	for name, spoil := range map[string]func(*corev1.Service){
		"name taken":    func(s *corev1.Service) { s.Name = "a" },
		"no name":       func(s *corev1.Service) { s.Name = "" },
		"invalid":       func(s *corev1.Service) { s.Spec.SessionAffinity = "sticky" },
		"address taken": func(s *corev1.Service) { s.Spec.ClusterIP = first.Spec.ClusterIP },
		"second port taken": func(s *corev1.Service) {
			s.Spec.Ports = []corev1.ServicePort{{Name: "a", Port: 1}, {Name: "b", Port: 2, NodePort: first.Spec.Ports[0].NodePort}}
		},
	} {
		s := newService("b", corev1.ServiceTypeNodePort)
		spoil(s)
		if _, err := c.services.Create(t.Context(), s); !apierrors.IsInvalid(err) && !apierrors.IsAlreadyExists(err) {
			t.Fatalf("%s: got %v", name, err)
		}
		c.expect(3)
	}
	if c.update("a", func(s *corev1.ServiceSpec) { s.Ports[0].NodePort, s.SessionAffinity = 30001, "sticky" }) == nil {
		t.Fatal("an invalid update passed")
	}
	c.expect(3)

	revision := c.registry.Revision()
	_, err := c.services.DryRun(true).Create(t.Context(), newService("b", corev1.ServiceTypeLoadBalancer))
	c.must(err)
	c.must(c.services.DryRun(true).Delete(t.Context(), "default", "a", metav1.DeleteOptions{}))
	if c.registry.Revision() != revision {
		t.Fatal("a dry run wrote to the store")
	}
}

func TestChangesOfTypeTakeAndGiveBack(t *testing.T) {
	c := newCluster(t, "127.1.0.0/24")
	c.create(newService("a", corev1.ServiceTypeClusterIP))
	for _, step := range []struct {
		change func(*corev1.ServiceSpec)
		taken  int
	}{
		{func(s *corev1.ServiceSpec) { s.Type, s.ExternalTrafficPolicy = "LoadBalancer", "Local" }, 4},
		{func(s *corev1.ServiceSpec) { s.Ports[0].NodePort = 30002 }, 4},
		{func(s *corev1.ServiceSpec) { s.Type = "NodePort" }, 3},
		{func(s *corev1.ServiceSpec) { s.Type, s.ExternalName = "ExternalName", "localhost" }, 1},
		{func(s *corev1.ServiceSpec) { s.Type = "NodePort" }, 3},
	} {
		c.must(c.update("a", step.change))
		c.expect(step.taken)
	}
	c.must(c.services.Delete(t.Context(), "default", "a", metav1.DeleteOptions{}))
	c.expect(1)
}

func TestSecondFamilyComesAndGoes(t *testing.T) {
	c := newCluster(t, "127.1.0.0/24", "fd00::/64")
	s := newService("a", corev1.ServiceTypeClusterIP)
	s.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol}
	s = c.create(s)
	if !strings.HasPrefix(s.Spec.ClusterIP, "fd00::") {
		t.Fatalf("got the address %s", s.Spec.ClusterIP)
	}
	c.must(c.update("a", func(s *corev1.ServiceSpec) { s.IPFamilyPolicy = ptr.To(corev1.IPFamilyPolicyRequireDualStack) }))
	c.expect(3)
	c.must(c.update("a", func(s *corev1.ServiceSpec) { s.IPFamilyPolicy = ptr.To(corev1.IPFamilyPolicySingleStack) }))
	c.expect(2)
	if c.records.Entry("", s.Spec.ClusterIP) == nil {
		t.Fatal("the first address was given back")
	}
}

func TestRepair(t *testing.T) {
	c := newCluster(t, "127.1.0.0/24")
	repairer := allocator.NewRepairer(c.registry, c.network.NodePorts)
	kept := c.create(newService("kept", corev1.ServiceTypeNodePort))
	c.must(c.records.Delete(t.Context(), "", kept.Spec.ClusterIP, metav1.DeleteOptions{}))
	c.must(allocator.ReleasePorts(t.Context(), c.registry, c.network.NodePorts, allocator.NodePorts(kept)))
	c.must(repairer.Repair(t.Context()))
	c.expect(3)

	// This is what a crash leaves between taking and storing. It is also what a write in progress looks like.
	c.create(newService("lost", corev1.ServiceTypeNodePort))
	entry := c.services.Entry("default", "lost")
	err := c.registry.PutRecord(resource.Record{Resource: client.For[*corev1.Service](c.registry).Resource(), Key: entry.Key})
	c.must(err)
	c.must(repairer.Repair(t.Context()))
	if taken := c.recorded(); len(taken) != 5 {
		t.Fatalf("repair did not wait: only %v are taken", taken)
	}
	c.now = c.now.Add(allocator.Grace + time.Second)
	c.must(repairer.Repair(t.Context()))
	c.expect(3)
}

func TestDefaultServiceIsRestoredAndFollowsTheServer(t *testing.T) {
	c := newCluster(t, "127.1.0.0/24")
	c.must(c.services.Delete(t.Context(), "default", "kubernetes", metav1.DeleteOptions{}))
	c.expect(0)
	c.network.Advertised = netip.MustParseAddrPort("127.0.0.2:7443")
	c.must(c.network.Reconcile(t.Context()))
	if taken := c.recorded(); !slices.Equal(taken, []string{"127.1.0.1"}) {
		t.Fatalf("%v are taken", taken)
	}
	c.expect(1)
	slice, err := client.For[*discoveryv1.EndpointSlice](c.registry).Get(t.Context(), "default", "kubernetes")
	c.must(err)
	if slice.Endpoints[0].Addresses[0] != "127.0.0.2" || *slice.Ports[0].Port != 7443 {
		t.Fatalf("the slice is %v", slice)
	}
}

func TestRepairCostsNoMoreAmongManyServices(t *testing.T) {
	allocations := func(size int) float64 {
		c, made := newCluster(t, "127.8.0.0/16"), 0
		repairer := allocator.NewRepairer(c.registry, c.network.NodePorts)
		create := func() {
			made++
			_, err := c.services.Create(t.Context(), newService(fmt.Sprint("s", made), corev1.ServiceTypeClusterIP))
			c.must(err)
		}
		for range size {
			create()
		}
		return testing.AllocsPerRun(10, func() {
			create()
			c.must(repairer.Repair(t.Context()))
		})
	}
	if few, many := allocations(100), allocations(1000); many > 1.5*few {
		t.Errorf("a Service and a repair allocate %v times among 100, and %v among 1,000", few, many)
	}
}

func TestFullRangeIsNotSearchedWhole(t *testing.T) {
	allocations := func(first string) float64 {
		c, made := newCluster(t, first), 0
		full, holder := netip.MustParsePrefix(first), newService("holder", corev1.ServiceTypeClusterIP)
		var taken []resource.Object
		for address := full.Addr().Next(); full.Contains(address); address = address.Next() {
			taken = append(taken, allocator.NewIPAddress(address, holder))
		}
		c.must(c.registry.Seed(t.Context(), taken))
		more := &networkingv1.ServiceCIDR{ObjectMeta: metav1.ObjectMeta{Name: "more"}, Spec: networkingv1.ServiceCIDRSpec{CIDRs: []string{"127.9.0.0/24"}}}
		_, err := client.For[*networkingv1.ServiceCIDR](c.registry).Create(t.Context(), more)
		c.must(err)
		return testing.AllocsPerRun(5, func() {
			made++
			_, err := c.services.Create(t.Context(), newService(fmt.Sprint("s", made), corev1.ServiceTypeClusterIP))
			c.must(err)
		})
	}
	if few, many := allocations("127.8.0.0/22"), allocations("127.8.0.0/19"); many > 1.5*few {
		t.Errorf("a Service allocates %v times behind 1,024 addresses, and %v behind 8,192", few, many)
	}
}
