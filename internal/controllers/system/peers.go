package system

import (
	"context"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/resource"
)

// The servers on a shared store each keep a record of their address there, which expires unless it is renewed.
const (
	PeersCollection = "masterleases"
	peerLife        = 15 * time.Second
)

// PeersResource returns the resource by which those records are stored. It is not served.
func PeersResource() *resource.Resource {
	res := resource.Define(resource.Kind[*corev1.Endpoints]{
		Names:   resource.Names{GroupVersion: corev1.SchemeGroupVersion, Kind: "Endpoints", Plural: PeersCollection},
		Storage: resource.Storage{Collection: PeersCollection},
	})
	res.Verbs = nil
	return res
}

// announce writes this server's record if it is alive, and otherwise deletes it.
func (n *ServiceNetwork) announce(alive bool) error {
	address := n.Advertised.Addr().String()
	record := resource.Record{Resource: PeersResource(), Key: address, TTL: peerLife}
	if alive {
		record.Object = &corev1.Endpoints{Subsets: []corev1.EndpointSubset{{Addresses: []corev1.EndpointAddress{{IP: address}}}}}
	}
	return n.Registry.PutRecord(record)
}

// addresses returns those of the live servers in this one's family, in the order of their text.
func (n *ServiceNetwork) addresses() []string {
	own := n.Advertised.Addr()
	var addresses []string
	for _, entry := range n.Registry.Select(resource.Selection{Resource: PeersResource()}) {
		if peer, err := netip.ParseAddr(entry.Key); err == nil && peer.Is4() == own.Is4() {
			addresses = append(addresses, entry.Key)
		}
	}
	if addresses == nil {
		// Not even the last server to stop leaves the Service without endpoints.
		return []string{own.String()}
	}
	return addresses
}

// Withdraw takes this server out of the Service's endpoints, for good.
func (n *ServiceNetwork) Withdraw(ctx context.Context) error {
	n.withdrawn.Store(true)
	if !n.KeepsEndpoints || !n.Registry.IsReplica() {
		return nil
	}
	return n.reconcileEndpoints(ctx)
}
