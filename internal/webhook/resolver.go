package webhook

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/registry"
)

// A Resolver finds the address behind a Service.
type Resolver struct {
	Registry *registry.Registry
}

// Resolve returns the host and port at which to reach a Service's port.
func (r *Resolver) Resolve(namespace, name string, port int32) (string, error) {
	service, err := registry.For[*corev1.Service](r.Registry).Peek(namespace, name)
	if err != nil {
		return "", err
	}
	if service == nil {
		return "", apierrors.NewNotFound(corev1.Resource("service"), name)
	}
	host := service.Spec.ClusterIP
	switch {
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		host = service.Spec.ExternalName
	case host == corev1.ClusterIPNone:
		return "", fmt.Errorf(`cannot route to service with ClusterIP "None"`)
	case !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port }):
		return "", apierrors.NewServiceUnavailable(fmt.Sprintf("no service port %d found for service %q", port, name))
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port))), nil
}
