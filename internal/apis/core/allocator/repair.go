package allocator

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// Grace is how long an address or port may have no Service before it counts as leaked.
// It is longer than any request, since a write takes them before it stores its Service.
const Grace = 90 * time.Second

// A Repairer makes the records of addresses and ports agree with the Services. It reads them all once,
// and after that only those that have been written, or that it has yet to put right. It is for one goroutine.
type Repairer struct {
	registry  *registry.Registry
	nodePorts utilnet.PortRange
	records   client.Client[*networkingv1.IPAddress]
	// changes is read only to have the writes since the last repair applied to the fields below.
	changes *registry.View[struct{}]

	// holders has the Services that have each address, and suspects the addresses whose records may be wrong.
	holders  map[string]sets.Set[types.NamespacedName]
	suspects sets.Set[string]
	// portHolders counts the Services that have each port.
	portHolders map[int32]int
	// checkedBitmap is the bitmap that was last found to be right, or nil if any Service's ports have changed since.
	checkedBitmap *resource.Entry
	// unheldSince says when each port was first seen to be in use without a Service.
	unheldSince map[int32]time.Time
}

// holdings are what one Service holds.
type holdings struct {
	service   types.NamespacedName
	addresses []netip.Addr
	ports     []int32
}

// NewRepairer returns a repairer of the registry's records, for node ports in the given range.
func NewRepairer(reg *registry.Registry, nodePorts utilnet.PortRange) *Repairer {
	r := &Repairer{
		registry: reg, nodePorts: nodePorts, records: client.For[*networkingv1.IPAddress](reg),
		holders: map[string]sets.Set[types.NamespacedName]{}, suspects: sets.New[string](), portHolders: map[int32]int{},
	}
	services := client.For[*corev1.Service](reg)
	nameOf := func(entry *resource.Entry) (*string, error) { return new(entry.Name()), nil }
	r.changes = registry.NewView(reg, func() struct{} { return struct{}{} },
		registry.Follow(services.Resource(), client.Deriving(services, holdingsOf), r.applyService),
		registry.Follow(r.records.Resource(), nameOf, func(before, after *string) { r.suspects.Insert(*cmp.Or(before, after)) }))
	return r
}

func holdingsOf(service *corev1.Service) *holdings {
	return &holdings{types.NamespacedName{Namespace: service.Namespace, Name: service.Name}, ClusterIPs(service), NodePorts(service).UnsortedList()}
}

func (r *Repairer) applyService(before, after *holdings) {
	if before != nil {
		for _, address := range before.addresses {
			name := address.String()
			r.suspects.Insert(name)
			if r.holders[name].Delete(before.service).Len() == 0 {
				delete(r.holders, name)
			}
		}
		r.countPorts(before.ports, -1)
	}
	if after != nil {
		for _, address := range after.addresses {
			name := address.String()
			r.suspects.Insert(name)
			r.holders[name] = r.holders[name].Clone().Insert(after.service)
		}
		r.countPorts(after.ports, 1)
	}
}

func (r *Repairer) countPorts(ports []int32, added int) {
	for _, port := range ports {
		r.checkedBitmap = nil
		r.portHolders[port] += added
		if r.portHolders[port] == 0 {
			delete(r.portHolders, port)
		}
	}
}

// Repair records what Services hold, and frees what none has held for [Grace].
func (r *Repairer) Repair(ctx context.Context) error {
	if _, err := r.changes.Get(); err != nil {
		return err // a Service that cannot be read may hold anything
	}
	errs := []error{r.repairPorts(ctx)}
	suspects := r.suspects
	r.suspects = sets.New[string]()
	for address := range suspects {
		settled, err := r.repairAddress(ctx, address)
		if err != nil {
			errs = append(errs, err)
		}
		if err != nil || !settled {
			r.suspects.Insert(address)
		}
	}
	return errors.Join(errs...)
}

// repairAddress puts one address's record right, and reports whether it needs no further look until it or its Service is written.
func (r *Repairer) repairAddress(ctx context.Context, address string) (settled bool, _ error) {
	held, err := r.records.Get(ctx, "", address)
	switch {
	case apierrors.IsNotFound(err):
	case err != nil:
		return false, err
	case held.Labels[networkingv1.LabelManagedBy] != managerOfAddresses:
		return true, nil
	case r.holds(ctx, held.Spec.ParentRef, address):
		return true, nil
	case r.registry.Now().Sub(held.CreationTimestamp.Time) <= Grace:
		return false, nil
	default:
		if err := erase(ctx, r.registry, held); err != nil {
			return false, err
		}
	}
	for holder := range r.holders[address] {
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: holder.Namespace, Name: holder.Name}}
		if r.holds(ctx, parentOf(service), address) {
			_, err := r.records.Create(ctx, NewIPAddress(netip.MustParseAddr(address), service))
			return true, client.IgnoreLostRace(err)
		}
	}
	return true, nil
}

// holds reports whether the parent is a Service that has the address now, or might.
func (r *Repairer) holds(ctx context.Context, parent *networkingv1.ParentReference, address string) bool {
	if parent == nil || parent.Group != "" || parent.Resource != "services" {
		return false
	}
	service, err := client.For[*corev1.Service](r.registry).Get(ctx, parent.Namespace, parent.Name)
	if err != nil {
		return !apierrors.IsNotFound(err)
	}
	return slices.ContainsFunc(ClusterIPs(service), func(held netip.Addr) bool { return held.String() == address })
}

func (r *Repairer) repairPorts(ctx context.Context) error {
	bitmap := client.For[*corev1.RangeAllocation](r.registry).Entry("", portsName)
	if bitmap == nil && len(r.portHolders) == 0 || bitmap != nil && bitmap == r.checkedBitmap {
		return nil
	}
	held := sets.KeySet(r.portHolders)
	now := r.registry.Now()
	var unheld map[int32]time.Time
	err := EditPorts(ctx, r.registry, r.nodePorts, false, func(p *Ports) error {
		unheld = map[int32]time.Time{}
		for port := range p.all().Difference(held) {
			if since := cmp.Or(r.unheldSince[port], now); now.Sub(since) > Grace {
				p.mark(port, 0)
			} else {
				unheld[port] = since
			}
		}
		for port := range held {
			p.mark(port, 1)
		}
		return nil
	})
	r.unheldSince = unheld
	if err == nil && len(unheld) == 0 {
		r.checkedBitmap = bitmap
	}
	return err
}
