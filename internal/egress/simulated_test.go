package egress

import (
	"context"
	"errors"
	"net"
	"testing"
)

func TestSimulatedAddressesAreNotDialled(t *testing.T) {
	dialled := errors.New("dialled")
	plain := Network{direct: func(context.Context, string, string) (net.Conn, error) { return nil, dialled }}
	for address, simulated := range map[string]bool{
		"100.96.1.2:80": true, "[::ffff:100.96.1.2]:80": true, "100.127.0.1:443": true, "100.128.0.1:80": false, "example.test:443": false,
	} {
		for _, s := range []Selection{Cluster, ControlPlane} {
			if _, err := plain.Simulating().Dialer(s).Dial(t.Context(), "tcp", address); errors.Is(err, dialled) == simulated {
				t.Errorf("%s, for %s: %v", address, s, err)
			}
			if _, err := plain.Dialer(s).Dial(t.Context(), "tcp", address); !errors.Is(err, dialled) {
				t.Errorf("%s, with nothing simulated: %v", address, err)
			}
		}
	}
}
