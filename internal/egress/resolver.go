package egress

import (
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
)

// A Resolver finds the address behind a Service.
type Resolver struct {
	Registry *registry.Registry
	// Network is for connections to the addresses found.
	Network Network
	// ToEndpoints picks a ready endpoint, for a server that cannot reach cluster IPs.
	ToEndpoints bool
	// Self, if set, is this server's host and port, to which the kubernetes Service leads.
	Self string
	// IgnoresProxy keeps webhooks from going through the proxy that the process's environment names, and so round the dialer.
	IgnoresProxy bool
	// Redirect is set only for a test.
	Redirect Redirect
}

// DialerFor returns the dialer for the addresses that a Service's port resolves to.
func (r *Resolver) DialerFor(namespace, name string, port int32) Dialer {
	if r.isSelf(namespace, name, port) {
		return r.Network.Dialer(Direct)
	}
	return r.Network.Dialer(Cluster)
}

func (r *Resolver) isSelf(namespace, name string, port int32) bool {
	return r.Self != "" && namespace == metav1.NamespaceDefault && name == "kubernetes" && port == 443
}

// Resolve returns the host and port at which to reach a Service's port.
func (r *Resolver) Resolve(namespace, name string, port int32) (string, error) {
	if r.isSelf(namespace, name, port) {
		return r.Self, nil
	}
	service, err := client.For[*corev1.Service](r.Registry).GetCached(namespace, name)
	if err != nil {
		return "", err
	}
	if service == nil {
		return "", apierrors.NewNotFound(corev1.Resource("service"), name)
	}
	portName, listening := PortName(service, port)
	switch {
	case service.Spec.Type == corev1.ServiceTypeExternalName && r.ToEndpoints:
		return "", fmt.Errorf("unsupported service type %q", service.Spec.Type)
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return hostPort(service.Spec.ExternalName, port), nil
	case service.Spec.ClusterIP == corev1.ClusterIPNone && !r.ToEndpoints:
		return "", fmt.Errorf(`cannot route to service with ClusterIP "None"`)
	case !listening:
		return "", apierrors.NewServiceUnavailable(fmt.Sprintf("no service port %d found for service %q", port, name))
	case !r.ToEndpoints:
		return hostPort(service.Spec.ClusterIP, port), r.refuseSimulatedService(service)
	}
	found, err := r.Slices(service)
	if err != nil {
		return "", err
	}
	ready := ReadyAddresses(service, found, portName)
	if len(ready) == 0 {
		return "", apierrors.NewServiceUnavailable(fmt.Sprintf("no endpoints available for service %q", name))
	}
	return ready[rand.IntN(len(ready))], nil
}

// PortName returns the name of a Service's port, if it has one of that number.
func PortName(service *corev1.Service, port int32) (name string, found bool) {
	for _, candidate := range service.Spec.Ports {
		if candidate.Port == port {
			return candidate.Name, true
		}
	}
	return "", false
}

// SlicesOf selects the EndpointSlices of the named Service, within its namespace.
func SlicesOf(serviceName string) labels.Selector {
	return labels.SelectorFromValidatedSet(labels.Set{discoveryv1.LabelServiceName: serviceName})
}

// Slices returns a Service's EndpointSlices, which are shared and must not be changed.
func (r *Resolver) Slices(service *corev1.Service) ([]*discoveryv1.EndpointSlice, error) {
	client := client.For[*discoveryv1.EndpointSlice](r.Registry)
	var found []*discoveryv1.EndpointSlice
	for _, entry := range client.Entries(service.Namespace, SlicesOf(service.Name)) {
		slice, err := client.DecodeCached(entry)
		if err != nil {
			return nil, err
		}
		found = append(found, slice)
	}
	return found, nil
}

// ReadyAddresses returns the host and port of each ready endpoint, in the Service's first family if it has any there.
func ReadyAddresses(service *corev1.Service, from []*discoveryv1.EndpointSlice, portName string) []string {
	var preferred, all []string
	for _, slice := range from {
		i := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return p.Port != nil && ptr.Deref(p.Name, "") == portName })
		if i < 0 {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if len(endpoint.Addresses) == 0 || !ptr.Deref(endpoint.Conditions.Ready, true) {
				continue
			}
			address := hostPort(endpoint.Addresses[0], *slice.Ports[i].Port)
			all = append(all, address)
			if slices.Index(service.Spec.IPFamilies, corev1.IPFamily(slice.AddressType)) == 0 {
				preferred = append(preferred, address)
			}
		}
	}
	if len(preferred) > 0 {
		return preferred
	}
	return all
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
