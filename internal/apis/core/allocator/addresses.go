// Package allocator hands out the cluster IPs and node ports of Services.
//
// It keeps no state of its own. An address is taken by creating the IPAddress
// of that name, and a port by a compare-and-swap of one bitmap, so any number
// of servers can share a store, kube-apiserver among them. Both are taken before
// their Service is stored and given back after it has gone: a crash can leak
// one, which [Repairer] finds, but never hands one out twice.
package allocator

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

const managerOfAddresses = "ipallocator.k8s.io"

// The texts of these errors reach clients.
var (
	errAddressTaken = errors.New("provided IP is already allocated")
	errNoNetwork    = errors.New("the provided network does not match the current range")
	errFull         = errors.New("range is full")
)

// Family returns the family of an address.
func Family(address netip.Addr) corev1.IPFamily {
	if address.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// ParseAddress reads an address in any form that a Service may hold.
func ParseAddress(text string) (netip.Addr, bool) {
	address, ok := netip.AddrFromSlice(netutils.ParseIPSloppy(text))
	return address.Unmap(), ok
}

// ClusterIPs returns the addresses that a Service holds.
func ClusterIPs(service *corev1.Service) []netip.Addr {
	var addresses []netip.Addr
	for _, text := range service.Spec.ClusterIPs {
		if address, ok := ParseAddress(text); ok {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// NewIPAddress returns the record of a Service's hold on an address.
func NewIPAddress(address netip.Addr, service *corev1.Service) *networkingv1.IPAddress {
	return &networkingv1.IPAddress{
		ObjectMeta: metav1.ObjectMeta{Name: address.String(), Labels: map[string]string{
			networkingv1.LabelIPAddressFamily: string(Family(address)),
			networkingv1.LabelManagedBy:       managerOfAddresses,
		}},
		Spec: networkingv1.IPAddressSpec{ParentRef: parentOf(service)},
	}
}

func parentOf(service *corev1.Service) *networkingv1.ParentReference {
	return &networkingv1.ParentReference{Resource: "services", Namespace: service.Namespace, Name: service.Name}
}

// TakeAddress takes the given address for a Service. A dry run only checks that it is in range.
func TakeAddress(req *resource.Request, service *corev1.Service, address netip.Addr) error {
	ranges, err := openRanges(req.Registry, Family(address))
	if err != nil {
		return err
	}
	inRange := slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return usable(r, address) })
	switch {
	case !inRange && req.DryRun && len(ranges) > 0:
		return fmt.Errorf("the provided IP (%s) is not in the valid range. The range of valid IPs is %s", address, ranges[0])
	case !inRange:
		return errNoNetwork
	case req.DryRun:
		return nil
	}
	return record(req, service, address)
}

// TakeAnyAddress takes a free address of the family. A dry run returns that of a network, which nobody can hold.
func TakeAnyAddress(req *resource.Request, service *corev1.Service, family corev1.IPFamily) (netip.Addr, error) {
	ranges, err := openRanges(req.Registry, family)
	if err != nil {
		return netip.Addr{}, err
	}
	if req.DryRun && len(ranges) > 0 {
		return ranges[0].Addr(), nil
	}
	// Each range first gets a short search, so that a large one that is full does not slow every later Service.
	const shortSearch = 1024
	for _, tries := range []int{shortSearch, math.MaxInt} {
		for _, r := range ranges {
			if address, err := takeFrom(req, service, r, tries); !errors.Is(err, errFull) {
				return address, err
			}
		}
	}
	return netip.Addr{}, errFull
}

// takeFrom takes a free address of one range, or returns errFull if it finds none in so many tries.
func takeFrom(req *resource.Request, service *corev1.Service, r netip.Prefix, tries int) (netip.Addr, error) {
	records, size := client.For[*networkingv1.IPAddress](req.Registry), rangeSize(r)
	for offset := range searchOrder(size, staticBand(size, 16, 256)) {
		if tries == 0 {
			break
		}
		tries--
		address := addressAt(r, offset)
		if !usable(r, address) || records.Entry("", address.String()) != nil {
			continue
		}
		if err := record(req, service, address); !errors.Is(err, errAddressTaken) {
			return address, err
		}
	}
	return netip.Addr{}, errFull
}

func record(req *resource.Request, service *corev1.Service, address netip.Addr) error {
	_, err := client.For[*networkingv1.IPAddress](req.Registry).Create(req.Context, NewIPAddress(address, service))
	if apierrors.IsAlreadyExists(err) {
		return errAddressTaken
	}
	return err
}

// ReleaseAddress gives back an address, unless it has passed to another holder.
func ReleaseAddress(ctx context.Context, reg resource.Registry, service *corev1.Service, address netip.Addr) error {
	held, err := client.For[*networkingv1.IPAddress](reg).Get(ctx, "", address.String())
	if err != nil || !ptr.Equal(held.Spec.ParentRef, parentOf(service)) {
		return client.IgnoreLostRace(err)
	}
	return erase(ctx, reg, held)
}

func erase(ctx context.Context, reg resource.Registry, held *networkingv1.IPAddress) error {
	options := metav1.NewPreconditionDeleteOptions(string(held.UID))
	return client.IgnoreLostRace(client.For[*networkingv1.IPAddress](reg).Delete(ctx, "", held.Name, *options))
}

// openRanges returns the family's ranges that new addresses may come from.
func openRanges(reg resource.Registry, family corev1.IPFamily) ([]netip.Prefix, error) {
	cidrs, err := client.For[*networkingv1.ServiceCIDR](reg).ListCached("")
	var ranges []netip.Prefix
	for _, cidr := range cidrs {
		ready := apimeta.FindStatusCondition(cidr.Status.Conditions, networkingv1.ServiceCIDRConditionReady)
		if cidr.DeletionTimestamp != nil || ready != nil && ready.Status != metav1.ConditionTrue {
			continue
		}
		for _, text := range cidr.Spec.CIDRs {
			if r, err := netip.ParsePrefix(text); err == nil && Family(r.Addr()) == family {
				ranges = append(ranges, r.Masked())
			}
		}
	}
	return ranges, err
}

// usable leaves out the address of the network, and that of IPv4's broadcast.
func usable(r netip.Prefix, address netip.Addr) bool {
	return r.Contains(address) && address != r.Addr() && (address.Is6() || r.Contains(address.Next()))
}

// rangeSize counts a range's addresses, as far as they are searched.
func rangeSize(r netip.Prefix) uint64 { return 1 << min(r.Addr().BitLen()-r.Bits(), 62) }

func addressAt(r netip.Prefix, offset uint64) netip.Addr {
	raw := r.Addr().As16()
	binary.BigEndian.PutUint64(raw[8:], binary.BigEndian.Uint64(raw[8:])|offset)
	if r.Addr().Is4() {
		return netip.AddrFrom16(raw).Unmap()
	}
	return netip.AddrFrom16(raw)
}

// staticBand returns how much of a range's low end is left, while others are free, to those who choose their own value.
func staticBand(size, fraction, most uint64) uint64 {
	const least = 16
	if size <= least {
		return 0
	}
	return min(max(least, size/fraction), most) + 1
}

// searchOrder yields every offset below size once: those above the band first, from a random start.
func searchOrder(size, band uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, part := range [][2]uint64{{band, size - band}, {0, band}} {
			first, count := part[0], part[1]
			start := rand.Uint64N(max(count, 1))
			for i := range count {
				if !yield(first + (start+i)%count) {
					return
				}
			}
		}
	}
}
