package egress

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"

	"github.com/keelson/keelson/internal/encoding/configfile"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A Dialer makes a server's outgoing connections. The nil Dialer uses the machine's network.
type Dialer func(ctx context.Context, network, address string) (net.Conn, error)

// Dial connects to an address, and gives up after half a minute.
func (d Dialer) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if d == nil {
		return (&net.Dialer{}).DialContext(ctx, network, address)
	}
	return d(ctx, network, address)
}

// Within returns a dialer that gives up sooner, unless timeout is 0.
func (d Dialer) Within(timeout time.Duration) Dialer {
	if timeout <= 0 {
		return d
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return d.Dial(ctx, network, address)
	}
}

// A Selection is a class of destinations, which an EgressSelectorConfiguration can send through a proxy.
type Selection string

// The selections, as kube-apiserver assigns them.
const (
	// Cluster is kubelets, pods and Services, and so extension servers and the webhooks that name a Service.
	Cluster Selection = "cluster"
	// ControlPlane is the webhooks that have a URL, those of authentication, authorization and audit, and the collector of traces.
	ControlPlane Selection = "controlplane"
	Etcd         Selection = "etcd"
	// Direct is the rest, which no file can select: the server itself, the components on its host,
	// the image policy's backend, and issuers of JWTs that name no selection.
	Direct Selection = ""
)

// A Network has the dialers of all that a server connects to. The zero value dials everything on the machine's network.
type Network struct {
	direct Dialer
	// selected has the selections that the file names, even if it makes them direct.
	selected   map[Selection]Dialer
	simulating bool
}

// NewNetwork returns the network that an EgressSelectorConfiguration describes, if path is not "".
// What goes through no proxy is dialled with direct. No connection is made yet.
func NewNetwork(path string, direct Dialer) (Network, error) {
	n := Network{direct: direct}
	if path == "" {
		return n, nil
	}
	if err := n.read(path); err != nil {
		return Network{direct: direct}, fmt.Errorf("--egress-selector-config-file: %w", err)
	}
	return n, nil
}

// Dialer returns the dialer of a selection.
func (n Network) Dialer(s Selection) Dialer {
	dial := n.direct
	if n.Selects(s) {
		dial = n.selected[s]
	}
	if n.simulating && (s == Cluster || s == ControlPlane) {
		return dial.exceptSimulated
	}
	return dial
}

// Selects reports whether the configuration names a selection.
func (n Network) Selects(s Selection) bool {
	_, found := n.selected[s]
	return found
}

// Replaced returns a network that has the same selections, and dials them all with dial.
func (n Network) Replaced(dial Dialer) Network {
	replaced := Network{direct: dial, selected: map[Selection]Dialer{}}
	for name := range n.selected {
		replaced.selected[name] = dial
	}
	return replaced
}

func (n *Network) read(path string) error {
	var file apiserverv1beta1.EgressSelectorConfiguration // both versions have the same structure
	if err := configfile.Read(path, &file); err != nil {
		return err
	}
	if err := configfile.RequireKind(path, file.TypeMeta, "EgressSelectorConfiguration", "apiserver.k8s.io/v1beta1", "apiserver.k8s.io/v1alpha1"); err != nil {
		return err
	}
	n.selected = map[Selection]Dialer{}
	return configfile.Invalid(path, validation.Run(func(f validation.Field) {
		for i, given := range file.EgressSelections {
			at, name := f.Child("egressSelections").Index(i), Selection(strings.ToLower(given.Name))
			if given.Name == "master" {
				name = ControlPlane
			}
			if validation.OneOf(at.Child("name"), name, Cluster, ControlPlane, Etcd) && n.Selects(name) {
				at.Child("name").Duplicate(given.Name)
			}
			n.selected[name] = n.dialerOf(at.Child("connection"), given.Connection)
		}
	}))
}

// dialerOf returns the dialer of a connection, or reports to f why there can be none.
func (n Network) dialerOf(f validation.Field, c apiserverv1beta1.Connection) Dialer {
	const direct, connect, grpc = apiserverv1beta1.ProtocolDirect, apiserverv1beta1.ProtocolHTTPConnect, apiserverv1beta1.ProtocolGRPC
	if !validation.OneOf(f.Child("proxyProtocol"), c.ProxyProtocol, direct, connect, grpc) {
		return nil
	}
	f, transport := f.Child("transport"), c.Transport
	switch {
	case c.ProxyProtocol == direct && transport != nil:
		f.Forbidden("a Direct connection has no transport")
	case c.ProxyProtocol == direct:
		return n.direct
	case transport == nil || (transport.TCP == nil) == (transport.UDS == nil):
		f.Required("either tcp or uds must be set")
	case transport.TCP != nil && c.ProxyProtocol == grpc:
		f.Child("tcp").Forbidden("GRPC works only over uds")
	case transport.TCP != nil:
		return overConnect(proxyAt(f.Child("tcp"), transport.TCP))
	case !f.Child("uds", "udsName").Present(transport.UDS.UDSName):
	case c.ProxyProtocol == grpc:
		return overGRPC(proxyOnSocket(transport.UDS.UDSName))
	default:
		return overConnect(proxyOnSocket(transport.UDS.UDSName))
	}
	return nil
}
