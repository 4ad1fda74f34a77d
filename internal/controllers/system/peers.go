package system

import (
	"context"
	"errors"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// The servers on a shared store each keep a record of their address there, which expires unless it is renewed.
const (
	PeersCollection = "masterleases"
	peerLife        = 15 * time.Second
)

// PeersResource returns the row by which those records are stored. It is not served.
func PeersResource() *registry.Resource {
	res := registry.Define(registry.Kind[*corev1.Endpoints]{
		Names:   registry.Names{GroupVersion: corev1.SchemeGroupVersion, Kind: "Endpoints", Plural: PeersCollection},
		Storage: registry.Storage{Collection: PeersCollection},
	})
	res.Verbs = nil
	return res
}

// announce writes this server's record if it is alive, and otherwise deletes it.
func (n *ServiceNetwork) announce(alive bool) error {
	s, address := n.Registry.Store(), n.Advertised.Addr().String()
	write := mvcc.Write{Collection: PeersCollection, Key: address}
	if current := s.Get(PeersCollection, address); current != nil {
		write.Expect = current.Revision
	} else if !alive {
		return nil
	}
	if alive {
		record := &corev1.Endpoints{Subsets: []corev1.EndpointSubset{{Addresses: []corev1.EndpointAddress{{IP: address}}}}}
		data, err := record.Marshal()
		if err != nil {
			return err
		}
		write.Data, write.Expires = data, n.Registry.Now().Add(peerLife).UnixNano()
	}
	// A conflict is with another server at the same address, whose record serves as well.
	if _, err := s.Commit(write); !errors.Is(err, mvcc.ErrConflict) {
		return err
	}
	return nil
}

// addresses returns those of the live servers in this one's family, in the order of their text.
func (n *ServiceNetwork) addresses() []string {
	own := n.Advertised.Addr()
	page, _ := n.Registry.Store().List(mvcc.Query{Collection: PeersCollection}, mvcc.Window{}) // the latest is never compacted
	var addresses []string
	for _, entry := range page.Entries {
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
	if !n.KeepsEndpoints || !n.Registry.Store().Shared() {
		return nil
	}
	return n.reconcileEndpoints(ctx)
}
