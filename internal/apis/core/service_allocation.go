package core

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/apis/core/allocator"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A serviceNetwork gives Services their cluster IPs and node ports.
type serviceNetwork struct {
	// families are those of the cluster, the default first.
	families  []corev1.IPFamily
	nodePorts utilnet.PortRange
}

func newServiceNetwork(config Config) *serviceNetwork {
	n := &serviceNetwork{nodePorts: config.NodePorts}
	for _, r := range config.ServiceRanges {
		n.families = append(n.families, allocator.Family(r.Addr()))
	}
	if len(n.families) == 0 {
		n.families = []corev1.IPFamily{corev1.IPv4Protocol}
	}
	return n
}

// holdings are addresses and ports that belong to one Service.
type holdings struct {
	addresses []netip.Addr
	ports     sets.Set[int32]
}

// holdingsOf takes a stored Service, or nil.
func holdingsOf(s service) holdings {
	if s == nil {
		return holdings{}
	}
	held := holdings{addresses: allocator.ClusterIPs(s)}
	if hasNodePorts(s) {
		held.ports = allocator.NodePorts(s)
	}
	return held
}

func (h holdings) without(other holdings) holdings {
	kept := func(address netip.Addr) bool { return slices.Contains(other.addresses, address) }
	return holdings{slices.DeleteFunc(slices.Clone(h.addresses), kept), h.ports.Difference(other.ports)}
}

// begin takes what the write needs. When it is over, what the Service does not hold goes back.
func (n *serviceNetwork) begin(req *resource.Request, s, old service) (func(resource.Outcome), error) {
	if old != nil {
		keepAllocated(s, old)
	}
	listClusterIP(s, old)
	if errs := validation.RunAt(req.Level(), func(f validation.Field) { n.defaultIPFamilies(f.Child("spec"), s, old) }); len(errs) > 0 {
		return nil, invalidService(s, errs...)
	}
	if s.Name == "" || len(validation.PathSegmentName(s.Name, false)) > 0 {
		// No IPAddress can refer to this name. Validation will refuse it, and needs only stand-ins.
		pretend := *req
		pretend.DryRun, req = true, &pretend
	}

	var taken holdings
	finish := func(outcome resource.Outcome) {
		switch outcome {
		case resource.Stored:
			n.release(req, s, holdingsOf(old).without(holdingsOf(s)))
		case resource.NotStored:
			n.release(req, s, taken)
		case resource.MaybeStored:
			// The Service may yet appear with all that was taken. If it does not, the repair loop frees that.
		}
	}
	var err error
	if taken.addresses, err = takeClusterIPs(req, s, old); err == nil {
		taken.ports, err = n.takeNodePorts(req, s, old)
	}
	if err != nil {
		finish(resource.NotStored)
		return nil, err
	}
	return finish, nil
}

func (n *serviceNetwork) afterDelete(req *resource.Request, s service) {
	n.release(req, s, holdingsOf(s))
	// Nothing else would remove the Endpoints of a Service that has no selector.
	_ = client.For[*corev1.Endpoints](req.Registry).Within(req).
		Delete(context.WithoutCancel(req.Context), s.Namespace, s.Name, metav1.DeleteOptions{})
}

// release goes on when the client has gone. What it fails to give back, the repair loop finds.
func (n *serviceNetwork) release(req *resource.Request, s service, held holdings) {
	if req.DryRun {
		return
	}
	ctx := context.WithoutCancel(req.Context)
	for _, address := range held.addresses {
		_ = allocator.ReleaseAddress(ctx, req.Registry, s, address)
	}
	_ = allocator.ReleasePorts(ctx, req.Registry, n.nodePorts, held.ports)
}

func invalidService(s service, errs ...*field.Error) error {
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, s.Name, errs)
}

// takeClusterIPs takes an address for each family that has none yet. It returns what it took, even with an error.
func takeClusterIPs(req *resource.Request, s, old service) (taken []netip.Addr, err error) {
	spec, first := &s.Spec, 0
	if old != nil && hasClusterIP(old) {
		if isHeadless(old) || len(old.Spec.IPFamilies) != 1 {
			return nil, nil
		}
		first = 1
	}
	if !hasClusterIP(s) || isHeadless(s) {
		return nil, nil
	}
	for i := first; i < len(spec.IPFamilies); i++ {
		var address netip.Addr
		if i < len(spec.ClusterIPs) {
			address, _ = allocator.ParseAddress(spec.ClusterIPs[i])
			if err := allocator.TakeAddress(req, s, address); err != nil {
				return taken, invalidService(s, field.Invalid(field.NewPath("spec", "clusterIPs"), spec.ClusterIPs,
					fmt.Sprintf("failed to allocate IP %s: %v", spec.ClusterIPs[i], err)))
			}
		} else {
			if address, err = allocator.TakeAnyAddress(req, s, spec.IPFamilies[i]); err != nil {
				return taken, apierrors.NewInternalError(fmt.Errorf("failed to allocate a serviceIP: %w", err))
			}
			spec.ClusterIPs = append(spec.ClusterIPs, address.String())
			spec.ClusterIP = spec.ClusterIPs[0]
		}
		taken = append(taken, address)
	}
	return taken, nil
}

// takeNodePorts takes all the ports that the Service lacks in one step, or none.
func (n *serviceNetwork) takeNodePorts(req *resource.Request, s, old service) (sets.Set[int32], error) {
	if !hasNodePorts(s) {
		return nil, nil
	}
	needsHealthCheck := hasHealthCheck(s) && (old == nil || !hasHealthCheck(old))
	held := sets.New[int32]()
	if old != nil && hasNodePorts(old) {
		held = portNodePorts(old)
	}
	lacksPort := func(p corev1.ServicePort) bool { return !held.Has(p.NodePort) && (p.NodePort != 0 || getsNodePorts(s)) }
	if !needsHealthCheck && !slices.ContainsFunc(s.Spec.Ports, lacksPort) {
		return nil, repeatedNodePort(s)
	}

	asked, askedHealthCheck := s.Spec.Ports, s.Spec.HealthCheckNodePort
	var taken sets.Set[int32]
	err := allocator.EditPorts(req.Context, req.Registry, n.nodePorts, req.DryRun, func(ports *allocator.Ports) (err error) {
		s.Spec.Ports = slices.Clone(asked)
		if old == nil {
			err = assignNodePorts(ports, s)
		} else {
			err = reassignNodePorts(ports, s, held.Clone())
		}
		taken = portNodePorts(s).Difference(held)
		if err == nil && needsHealthCheck {
			s.Spec.HealthCheckNodePort, err = takeHealthCheckPort(ports, askedHealthCheck)
			taken.Insert(s.Spec.HealthCheckNodePort)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return taken, nil
}

// assignNodePorts serves a new Service, whose ports share a node port if they differ only in protocol.
func assignNodePorts(ports *allocator.Ports, s service) error {
	shared := map[int32]int32{}
	for i := range s.Spec.Ports {
		port := &s.Spec.Ports[i]
		if port.NodePort == 0 && !getsNodePorts(s) {
			continue
		}
		given, seen := shared[port.Port]
		if seen && (port.NodePort == 0 || port.NodePort == given) {
			port.NodePort = given
			continue
		}
		for _, later := range s.Spec.Ports[i:] {
			if later.Port == port.Port {
				port.NodePort = cmp.Or(port.NodePort, later.NodePort)
			}
		}
		if err := takeNodePort(ports, s, i); err != nil {
			return err
		}
		shared[port.Port] = cmp.Or(given, port.NodePort)
	}
	return nil
}

func reassignNodePorts(ports *allocator.Ports, s service, held sets.Set[int32]) error {
	for i, port := range s.Spec.Ports {
		if held.Has(port.NodePort) || port.NodePort == 0 && !getsNodePorts(s) {
			continue
		}
		if err := takeNodePort(ports, s, i); err != nil {
			return err
		}
		if port.NodePort != 0 {
			held.Insert(port.NodePort)
		}
	}
	return repeatedNodePort(s)
}

func repeatedNodePort(s service) error {
	seen := sets.New[corev1.ServicePort]()
	for _, port := range s.Spec.Ports {
		key := corev1.ServicePort{Protocol: port.Protocol, NodePort: port.NodePort}
		if port.NodePort != 0 && seen.Has(key) {
			return fmt.Errorf("duplicate nodePort: {%s %d}", port.Protocol, port.NodePort)
		}
		seen.Insert(key)
	}
	return nil
}

func takeNodePort(ports *allocator.Ports, s service, i int) (err error) {
	port := &s.Spec.Ports[i]
	if port.NodePort == 0 {
		if port.NodePort, err = ports.TakeAny(); err != nil {
			return apierrors.NewInternalError(fmt.Errorf("failed to allocate a nodePort: %w", err))
		}
	} else if err := ports.Take(port.NodePort); err != nil {
		return invalidService(s, field.Invalid(field.NewPath("spec", "ports").Index(i).Child("nodePort"), port.NodePort, err.Error()))
	}
	return nil
}

func takeHealthCheckPort(ports *allocator.Ports, asked int32) (int32, error) {
	if asked != 0 {
		if err := ports.Take(asked); err != nil {
			return 0, apierrors.NewInternalError(fmt.Errorf("failed to allocate requested HealthCheck NodePort %d: %w", asked, err))
		}
		return asked, nil
	}
	port, err := ports.TakeAny()
	if err != nil {
		return 0, apierrors.NewInternalError(fmt.Errorf("failed to allocate a HealthCheck NodePort 0: %w", err))
	}
	return port, nil
}
