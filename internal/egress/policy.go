package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// A Policy says which addresses may be dialled on behalf of someone who is not trusted with the machine.
// The zero value allows all but the machine's own, and the link-local ones at which clouds hand out credentials.
type Policy struct {
	// Allowed, unless it is nil, has the only ranges that may be dialled. An address that is otherwise
	// closed is opened only by a range of its own, or by one within the loopback or link-local range.
	Allowed []netip.Prefix
	// LookUp and OwnAddresses default to the machine's resolver and interfaces.
	LookUp       func(ctx context.Context, network, host string) ([]netip.Addr, error)
	OwnAddresses func() ([]net.Addr, error)
}

// ErrNotAllowed reports an address that a Policy has refused.
var ErrNotAllowed = errors.New("the host does not let its clusters connect to this address")

// Restrict returns a dialer that keeps to the policy. It resolves a name itself and dials
// the address that it has checked, so a name that resolves differently each time gains nothing.
func (p Policy) Restrict(next Dialer) Dialer {
	if p.LookUp == nil {
		p.LookUp = net.DefaultResolver.LookupNetIP
	}
	if p.OwnAddresses == nil {
		p.OwnAddresses = net.InterfaceAddrs
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		host, port, err := net.SplitHostPort(address)
		if err != nil || !strings.HasPrefix(network, "tcp") || host == "" {
			return nil, fmt.Errorf("dial %s %s: %w", network, address, ErrNotAllowed)
		}
		candidates, err := p.resolve(ctx, host)
		if err != nil {
			return nil, err
		}
		own, err := p.OwnAddresses()
		if err != nil {
			return nil, fmt.Errorf("cannot tell whether %s is this machine: %w", address, err)
		}
		failure := fmt.Errorf("dial %s %s: %w", network, address, ErrNotAllowed)
		for _, candidate := range candidates {
			candidate = candidate.Unmap().WithZone("")
			if !p.allows(candidate, own) {
				continue
			}
			var conn net.Conn
			if conn, failure = next.Dial(ctx, network, net.JoinHostPort(candidate.String(), port)); failure == nil {
				return conn, nil
			}
		}
		return nil, failure
	}
}

func (p Policy) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if literal, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{literal}, nil
	}
	return p.LookUp(ctx, "ip", host)
}

func (p Policy) allows(address netip.Addr, own []net.Addr) bool {
	if !isClosed(address, own) {
		return p.Allowed == nil || slices.ContainsFunc(p.Allowed, func(r netip.Prefix) bool { return r.Contains(address) })
	}
	return slices.ContainsFunc(p.Allowed, func(r netip.Prefix) bool {
		first := r.Masked().Addr()
		return r.Contains(address) && (r.IsSingleIP() || first.IsLoopback() || first.IsLinkLocalUnicast())
	})
}

func isClosed(address netip.Addr, own []net.Addr) bool {
	// 0.0.0.0/8 leads to the machine itself. The other two are clouds' metadata services outside the link-local ranges.
	for _, closed := range []string{"0.0.0.0/8", "fd00:ec2::/32", "100.100.100.200/32"} {
		if netip.MustParsePrefix(closed).Contains(address) {
			return true
		}
	}
	return !address.IsGlobalUnicast() || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, isIP := a.(*net.IPNet)
		return isIP && network.IP.Equal(address.AsSlice())
	})
}
