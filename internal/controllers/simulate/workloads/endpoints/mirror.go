package endpoints

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

const mirrorManager = "endpointslicemirroring-controller.k8s.io"

// A mirror copies to EndpointSlices the Endpoints that a user has written for a Service with no selector.
type mirror struct {
	cluster   *shared.Cluster
	services  client.Client[*corev1.Service]
	endpoints client.Client[*corev1.Endpoints]
	writer    client.Client[*slice]
	// copies files the slices under their Services. The manager's lock guards it.
	copies workqueue.Index[workqueue.Key]
}

// RegisterMirroring adds that controller to a cluster.
func RegisterMirroring(c *shared.Cluster) {
	m := &mirror{
		cluster: c, services: client.For[*corev1.Service](c.Registry), endpoints: client.For[*corev1.Endpoints](c.Registry),
		writer: shared.ControllerClient[*slice](c, "endpointslicemirroring-controller"),
	}
	queue := c.NewQueue("endpointslice-mirroring", m.sync)
	c.OnReset(func() { m.copies = workqueue.Index[workqueue.Key]{} })
	byName := func(key workqueue.Key, _ registry.Change) {
		queue.Add(workqueue.Key{Namespace: key.Namespace, Name: key.Name})
	}
	c.Watch(m.services.Resource(), byName)
	c.Watch(m.endpoints.Resource(), byName)
	c.Watch(m.writer.Resource(), func(key workqueue.Key, change registry.Change) {
		file := func(entry *resource.Entry, edit func(service, key workqueue.Key)) {
			if entry != nil && entry.Labels.Get(discoveryv1.LabelManagedBy) == mirrorManager {
				service := workqueue.Key{Namespace: key.Namespace, Name: entry.Labels.Get(discoveryv1.LabelServiceName)}
				edit(service, key)
				queue.Add(service)
			}
		}
		file(change.Prev, m.copies.Delete)
		file(change.Entry, m.copies.Insert)
	})
}

func (m *mirror) sync(ctx context.Context, key workqueue.Key) error {
	wanted, err := m.wanted(ctx, key)
	if client.IgnoreLostRace(err) != nil {
		return err
	}
	var copies []workqueue.Key
	m.cluster.Current(func() { copies = m.copies[key].UnsortedList() })
	slices.SortFunc(copies, func(a, b workqueue.Key) int { return cmp.Compare(a.Name, b.Name) })
	for _, each := range copies {
		stored, err := m.writer.Get(ctx, each.Namespace, each.Name)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(wanted, func(s *slice) bool { return s.AddressType == stored.AddressType && samePorts(s.Ports, stored.Ports) })
		if i < 0 {
			err = shared.Delete(ctx, m.writer, stored, metav1.DeleteOptions{})
		} else {
			err = shared.Edit(ctx, m.writer, stored, func(s *slice) {
				s.Labels, s.Annotations, s.OwnerReferences, s.Endpoints = wanted[i].Labels, wanted[i].Annotations, wanted[i].OwnerReferences, wanted[i].Endpoints
			})
			wanted = slices.Delete(wanted, i, i+1)
		}
		if err != nil {
			return err
		}
	}
	for _, s := range wanted {
		if _, err := m.writer.Create(ctx, s); err != nil && !shared.NamespaceIsGoing(err) {
			return err
		}
	}
	return nil
}

// wanted returns a slice for each family and list of ports.
func (m *mirror) wanted(ctx context.Context, key workqueue.Key) (wanted []*slice, _ error) {
	service, err := m.services.Get(ctx, key.Namespace, key.Name)
	if err != nil || len(service.Spec.Selector) > 0 {
		return nil, err
	}
	source, err := m.endpoints.Get(ctx, key.Namespace, key.Name)
	if err != nil || source.DeletionTimestamp != nil || source.Labels[discoveryv1.LabelSkipMirror] == "true" ||
		metav1.HasAnnotation(source.ObjectMeta, "control-plane.alpha.kubernetes.io/leader") {
		return nil, err
	}
	delete(source.Annotations, corev1.EndpointsLastChangeTriggerTime)
	delete(source.Annotations, corev1.LastAppliedConfigAnnotation)
	meta := metav1.ObjectMeta{
		Namespace: key.Namespace, GenerateName: key.Name + "-", Annotations: source.Annotations,
		Labels:          labels.Merge(source.Labels, labels.Set{discoveryv1.LabelServiceName: key.Name, discoveryv1.LabelManagedBy: mirrorManager}),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(source, corev1.SchemeGroupVersion.WithKind("Endpoints"))},
	}
	for _, subset := range source.Subsets {
		ports := slicePorts(subset.Ports)
		for n, address := range slices.Concat(subset.Addresses, subset.NotReadyAddresses) {
			ip, err := netip.ParseAddr(address.IP)
			if err != nil {
				continue
			}
			family := discoveryv1.AddressTypeIPv6
			if ip = ip.Unmap(); ip.Is4() {
				family = discoveryv1.AddressTypeIPv4
			}
			i := slices.IndexFunc(wanted, func(s *slice) bool { return s.AddressType == family && samePorts(s.Ports, ports) })
			if i < 0 {
				i, wanted = len(wanted), append(wanted, &slice{ObjectMeta: meta, AddressType: family, Ports: ports})
			}
			e := discoveryv1.Endpoint{Addresses: []string{ip.String()}, NodeName: address.NodeName, TargetRef: address.TargetRef}
			e.Conditions.Ready = new(n < len(subset.Addresses))
			if address.Hostname != "" {
				e.Hostname = &address.Hostname
			}
			if len(wanted[i].Endpoints) < legacyCapacity {
				wanted[i].Endpoints = append(wanted[i].Endpoints, e)
			}
		}
	}
	return wanted, nil
}
