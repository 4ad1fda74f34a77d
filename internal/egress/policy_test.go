package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
)

func TestAPolicyDialsOnlyWhatItAllows(t *testing.T) {
	names := map[string][]string{"mixed.test": {"127.0.0.1", "198.51.100.7"}, "own.test": {"::ffff:192.0.2.1"}}
	for _, c := range []struct{ allowed, address, want string }{
		{"", "198.51.100.7:443", "198.51.100.7:443"},
		{"", "mixed.test:443", "198.51.100.7:443"},
		{"", "own.test:443", ""},
		{"", "192.0.2.1:443", ""},
		{"", "127.8.9.1:443", ""},
		{"", ":443", ""},
		{"", "0.0.0.0:443", ""},
		{"", "[::]:443", ""},
		{"", "[::1]:443", ""},
		{"", "[::ffff:127.0.0.1]:443", ""},
		{"", "169.254.0.9:80", ""},
		{"", "[fe80::1%eth0]:80", ""},
		{"203.0.113.0/24", "198.51.100.7:443", ""},
		{"203.0.113.0/24", "203.0.113.9:443", "203.0.113.9:443"},
		{"0.0.0.0/0", "127.0.0.1:443", ""},
		{"192.0.2.0/24", "192.0.2.1:443", ""},
		{"192.0.2.1/32", "own.test:443", "192.0.2.1:443"},
		{"127.0.0.0/8", "mixed.test:443", "127.0.0.1:443"},
	} {
		policy := Policy{
			LookUp: func(_ context.Context, _, host string) (found []netip.Addr, _ error) {
				for _, address := range names[host] {
					found = append(found, netip.MustParseAddr(address))
				}
				return found, nil
			},
			OwnAddresses: func() ([]net.Addr, error) { return []net.Addr{&net.IPNet{IP: net.ParseIP("192.0.2.1")}}, nil },
		}
		for allowed := range strings.FieldsSeq(c.allowed) {
			policy.Allowed = append(policy.Allowed, netip.MustParsePrefix(allowed))
		}
		var dialled string
		dial := policy.Restrict(func(_ context.Context, _, address string) (net.Conn, error) {
			dialled += address
			return nil, errors.New("this dialer connects to nothing")
		})
		if _, err := dial(t.Context(), "tcp", c.address); dialled != c.want || errors.Is(err, ErrNotAllowed) != (c.want == "") {
			t.Errorf("%s with %q allowed: dialled %q, want %q: %v", c.address, c.allowed, dialled, c.want, err)
		}
	}
}
