// Package loadbalancers stands in for a cloud's service controller and for an ingress controller. It gives out addresses that lead nowhere.
package loadbalancers

import (
	"context"
	"errors"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
)

// addressRange is the end of egress.SimulatedRange, which no node reaches. All Ingresses share the first
// address in it, as they do behind one ingress controller. Services have the rest.
func addressRange() netip.Prefix { return netip.MustParsePrefix("100.127.0.0/16") }

type controller struct {
	cluster  *shared.Cluster
	services client.Client[*corev1.Service]
	events   *shared.Recorder
	// The manager's lock guards the addresses.
	addresses *shared.Addresses
}

// Register adds the controllers to a cluster. They leave alone an object that has an address, and a Service that names a loadBalancerClass.
func Register(c *shared.Cluster) {
	const account = "service-controller"
	b := &controller{cluster: c, services: shared.ControllerClient[*corev1.Service](c, account), events: c.ControllerRecorder(account, account)}
	c.OnReset(func() { b.addresses = shared.NewAddresses(addressRange()) })
	services := c.NewQueue("service-load-balancer", b.syncService)
	shared.WatchObjects(c, func(key workqueue.Key, service *corev1.Service) {
		switch {
		case service == nil || service.Spec.Type != corev1.ServiceTypeLoadBalancer:
			b.addresses.Release(key)
		case needsAddress(service):
			services.Add(key)
		case len(service.Status.LoadBalancer.Ingress) > 0:
			b.addresses.Hold(key, service.Status.LoadBalancer.Ingress[0].IP)
		}
	})

	writer := client.For[*networkingv1.Ingress](c.Registry).WithFieldManager("ingress-controller").As("ingress-controller").Subresource("status")
	ingresses := c.NewQueue("ingress-load-balancer", func(ctx context.Context, key workqueue.Key) error {
		_, err := writer.Edit(ctx, key.Namespace, key.Name, func(ingress *networkingv1.Ingress) error {
			if status := &ingress.Status.LoadBalancer; len(status.Ingress) == 0 {
				status.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: addressRange().Addr().Next().String()}}
			}
			return nil
		})
		return client.IgnoreLostRace(err)
	})
	shared.WatchObjects(c, func(key workqueue.Key, ingress *networkingv1.Ingress) {
		if ingress != nil && len(ingress.Status.LoadBalancer.Ingress) == 0 {
			ingresses.Add(key)
		}
	})
}

func needsAddress(s *corev1.Service) bool {
	return s.Spec.Type == corev1.ServiceTypeLoadBalancer && s.Spec.LoadBalancerClass == nil && len(s.Status.LoadBalancer.Ingress) == 0
}

func (b *controller) syncService(ctx context.Context, key workqueue.Key) error {
	service, err := b.services.Get(ctx, key.Namespace, key.Name)
	if err != nil || !needsAddress(service) {
		return client.IgnoreLostRace(err)
	}
	var address string
	b.cluster.Current(func() { address = b.addresses.Take(key) })
	if address == "" {
		return errors.New("no address is left for a load balancer")
	}
	_, err = shared.Update(ctx, b.services.Subresource("status"), service, func(s *corev1.Service) {
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address, IPMode: new(corev1.LoadBalancerIPModeVIP)}}
	})
	if err == nil {
		about := shared.Reference(corev1.SchemeGroupVersion.WithKind("Service"), service)
		b.events.Normal(about, "EnsuringLoadBalancer", "Ensuring load balancer")
		b.events.Normal(about, "EnsuredLoadBalancer", "Ensured load balancer")
	}
	return err
}
