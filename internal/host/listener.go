package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/keelson/keelson/internal/config"
)

// An endpoint is where a host listens, and where the cluster reaches it.
type endpoint struct{ bound, advertised netip.AddrPort }

// local returns where a client on this machine finds the host.
func (e endpoint) local() netip.AddrPort {
	if e.bound.Addr().IsUnspecified() {
		return netip.AddrPortFrom(loopback(e.bound.Addr()), e.bound.Port())
	}
	return e.bound
}

// listen opens the configured port, unless it is given a listener.
func listen(ctx context.Context, cfg *config.Config, given net.Listener) (net.Listener, endpoint, error) {
	listener := given
	if given == nil {
		var err error
		if listener, err = listenAt(ctx, netip.AddrPortFrom(cfg.BindAddress, uint16(cfg.Port)), cfg.SharePort); err != nil {
			return nil, endpoint{}, err
		}
	}
	bound, err := netip.ParseAddrPort(listener.Addr().String())
	if err != nil {
		err = fmt.Errorf("the listener's address is %q: it must be an IP address and a port", listener.Addr())
		return nil, endpoint{}, errors.Join(err, listener.Close())
	}
	if given == nil {
		// A socket that is bound to 0.0.0.0 reports [::].
		bound = netip.AddrPortFrom(cfg.BindAddress, bound.Port())
	} else if bound.Addr().IsUnspecified() {
		bound = netip.AddrPortFrom(netip.IPv4Unspecified(), bound.Port())
	}
	advertised := cfg.AdvertiseAddress
	if !advertised.IsValid() {
		advertised = ownAddress(bound.Addr())
	}
	return listener, endpoint{bound, netip.AddrPortFrom(advertised, bound.Port())}, nil
}

func listenAt(ctx context.Context, address netip.AddrPort, shared bool) (net.Listener, error) {
	var settings net.ListenConfig
	if shared {
		settings.Control = sharePort
	}
	listener, err := settings.Listen(ctx, "tcp", address.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use: stop the program that listens there, or choose another port with --secure-port", address)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s (%w): check --bind-address and --secure-port", address, err)
	}
	return listener, nil
}

// ownAddress returns the address by which others reach a server that is bound to the given one.
func ownAddress(bound netip.Addr) netip.Addr {
	if !bound.IsUnspecified() {
		return bound
	}
	if ip, err := utilnet.ResolveBindAddress(bound.AsSlice()); err == nil {
		address, _ := netip.AddrFromSlice(ip)
		return address.Unmap()
	}
	return loopback(bound) // the machine has no default route
}

func loopback(like netip.Addr) netip.Addr {
	if like.Is6() {
		return netip.IPv6Loopback()
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}
