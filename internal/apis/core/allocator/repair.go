package allocator

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// Grace is how long an address or port may have no Service before it counts as leaked.
// It is longer than any request, since a write takes them before it stores its Service.
const Grace = 90 * time.Second

// A Repairer makes the records of addresses and ports agree with the Services. It is for one goroutine.
type Repairer struct {
	Registry  resource.Registry
	NodePorts utilnet.PortRange

	// unheldSince says when each port was first seen to be in use without a Service.
	unheldSince map[int32]time.Time
}

// Repair records what Services hold, and frees what none has held for [Grace].
func (r *Repairer) Repair(ctx context.Context) error {
	services, err := client.For[*corev1.Service](r.Registry).List(ctx, "", nil)
	if err != nil {
		return err
	}
	return errors.Join(r.repairAddresses(ctx, services), r.repairPorts(ctx, services))
}

func (r *Repairer) repairAddresses(ctx context.Context, services []*corev1.Service) error {
	records := client.For[*networkingv1.IPAddress](r.Registry)
	ours, err := records.List(ctx, "", labels.SelectorFromSet(labels.Set{networkingv1.LabelManagedBy: managerOfAddresses}))
	errs := []error{err}
	for _, held := range ours {
		if r.Registry.Now().Sub(held.CreationTimestamp.Time) > Grace && !r.holds(ctx, held.Spec.ParentRef, held.Name) {
			errs = append(errs, erase(ctx, r.Registry, held))
		}
	}
	for _, service := range services {
		for _, address := range ClusterIPs(service) {
			if records.Entry("", address.String()) == nil && r.holds(ctx, parentOf(service), address.String()) {
				_, err := records.Create(ctx, NewIPAddress(address, service))
				errs = append(errs, ignoreLostRace(err))
			}
		}
	}
	return errors.Join(errs...)
}

// holds reports whether the parent is a Service that has the address now, or might.
func (r *Repairer) holds(ctx context.Context, parent *networkingv1.ParentReference, address string) bool {
	if parent == nil || parent.Group != "" || parent.Resource != "services" {
		return false
	}
	service, err := client.For[*corev1.Service](r.Registry).Get(ctx, parent.Namespace, parent.Name)
	if err != nil {
		return !apierrors.IsNotFound(err)
	}
	return slices.ContainsFunc(ClusterIPs(service), func(held netip.Addr) bool { return held.String() == address })
}

func (r *Repairer) repairPorts(ctx context.Context, services []*corev1.Service) error {
	held := sets.New[int32]()
	for _, service := range services {
		maps.Copy(held, NodePorts(service))
	}
	if len(held) == 0 && client.For[*corev1.RangeAllocation](r.Registry).Entry("", portsName) == nil {
		return nil
	}
	now := r.Registry.Now()
	var unheld map[int32]time.Time
	err := EditPorts(ctx, r.Registry, r.NodePorts, false, func(p *Ports) error {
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
	return err
}
