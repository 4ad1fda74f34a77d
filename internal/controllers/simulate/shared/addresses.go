package shared

import (
	"net/netip"

	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// Addresses gives out those of a range, from its ".2" on. It goes round, so that one that was just released is not the next.
type Addresses struct {
	within  netip.Prefix
	last    netip.Addr
	holders map[netip.Addr]workqueue.Key
	held    map[workqueue.Key]netip.Addr
}

// NewAddresses returns a range of IPv4 addresses that are all free.
func NewAddresses(within netip.Prefix) *Addresses {
	return &Addresses{within, within.Addr().Next(), map[netip.Addr]workqueue.Key{}, map[workqueue.Key]netip.Addr{}}
}

// Hold notes the address that a stored object has, if that is in the range.
func (a *Addresses) Hold(key workqueue.Key, text string) {
	if address, err := netip.ParseAddr(text); err == nil && a.within.Contains(address) {
		a.Release(key)
		a.holders[address], a.held[key] = key, address
	}
}

// Release frees a key's address, if it has one.
func (a *Addresses) Release(key workqueue.Key) {
	if address := a.held[key]; a.holders[address] == key {
		delete(a.holders, address)
	}
	delete(a.held, key)
}

// Take returns a key's address, which is a new one if it has none, or "" if none is left.
func (a *Addresses) Take(key workqueue.Key) string {
	if address, found := a.held[key]; found {
		return address.String()
	}
	for range 1 << (32 - a.within.Bits()) {
		a.last = a.last.Next()
		if !a.within.Contains(a.last.Next()) {
			a.last = a.within.Addr().Next().Next()
		}
		if _, taken := a.holders[a.last]; !taken {
			a.holders[a.last], a.held[key] = key, a.last
			return a.last.String()
		}
	}
	return ""
}
