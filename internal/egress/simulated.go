package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
)

// SimulatedProvider and its name make a simulated Node's providerID.
const SimulatedProvider = "keelson://"

// IsSimulatedNode reports whether a Node has no kubelet to connect to.
func IsSimulatedNode(node *corev1.Node) bool {
	return node.Spec.ProviderID == SimulatedProvider+node.Name
}

// SimulatedRange has the addresses of simulated nodes, Pods and load balancers.
func SimulatedRange() netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 96, 0, 0}), 11)
}

// Simulating returns a network that refuses to dial a simulated address, since it may be some other machine's real one.
// That holds for Cluster and ControlPlane, which have all the destinations that API objects can name.
func (n Network) Simulating() Network {
	n.simulating = true
	return n
}

func refuseSimulated(hostAndPort string) error {
	to, err := netip.ParseAddrPort(hostAndPort)
	if err == nil && SimulatedRange().Contains(to.Addr().Unmap()) {
		return fmt.Errorf("%s is a simulated address: nothing runs there", to.Addr())
	}
	return nil
}

func (d Dialer) exceptSimulated(ctx context.Context, network, address string) (net.Conn, error) {
	if err := refuseSimulated(address); err != nil {
		return nil, err
	}
	return d.Dial(ctx, network, address)
}

// refuseSimulatedService refuses a Service that has only simulated Pods behind its cluster IP.
func (r *Resolver) refuseSimulatedService(service *corev1.Service) error {
	if !r.Network.simulating {
		return nil
	}
	found, err := r.Slices(service)
	for _, slice := range found {
		for _, endpoint := range slice.Endpoints {
			for _, address := range endpoint.Addresses {
				if refuseSimulated(hostPort(address, 0)) == nil {
					return nil
				}
				err = fmt.Errorf("the Pods of service %s/%s are simulated: nothing runs in them", service.Namespace, service.Name)
			}
		}
	}
	return err
}
