package endpoints

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
)

const (
	legacyName         = "endpoint-controller"
	legacyManagedByKey = "endpoints.kubernetes.io/managed-by"
	// legacyCapacity is the most addresses in one Endpoints.
	legacyCapacity = 1000
)

// A legacyController keeps each Service's Endpoints. That is one object, so each write of it costs as much as it has addresses.
type legacyController struct {
	*services
	queue  *shared.Queue
	writer client.Client[*corev1.Endpoints]
	events *shared.Recorder
}

func registerLegacy(s *services) {
	c := s.cluster
	l := &legacyController{services: s, writer: shared.ControllerClient[*corev1.Endpoints](c, legacyName), events: c.ControllerRecorder(legacyName, legacyName)}
	l.queue = c.NewQueue("endpoints", l.sync)
	s.podHandlers = append(s.podHandlers, func(service workqueue.Key, _ string) { l.queue.Add(service) })
	s.OnChange(func(old, service *corev1.Service) { l.queue.Add(shared.KeyOf(cmp.Or(service, old))) })
	c.Watch(l.writer.Resource(), func(key workqueue.Key, change registry.Change) {
		// At the start, this finds those whose Service went while the server was stopped.
		if change.Entry == nil || change.Prev == nil && change.Entry.Labels.Get(legacyManagedByKey) == legacyName {
			l.queue.Add(workqueue.Key{Namespace: key.Namespace, Name: key.Name})
		}
	})
}

func (l *legacyController) sync(ctx context.Context, key workqueue.Key) error {
	var service *corev1.Service
	var pods []*index.Pod
	l.cluster.Current(func() {
		if service = l.Get(key.Namespace, key.Name); selects(service) {
			pods = l.pods.Select(key.Namespace, l.selectors.Get(key))
		}
	})
	if service != nil && !selects(service) {
		return nil
	}
	stored, err := l.writer.Get(ctx, key.Namespace, key.Name)
	switch {
	case client.IgnoreLostRace(err) != nil:
		return err
	case service == nil && stored == nil:
		return nil
	case service == nil:
		return shared.Delete(ctx, l.writer, stored, metav1.DeleteOptions{})
	}
	subsets, truncated := subsetsOf(service, pods)
	wanted := labelsFor(service, labels.Set{legacyManagedByKey: legacyName})
	fill := func(e *corev1.Endpoints) {
		e.Labels, e.Subsets = wanted, subsets
		stampChange(&e.ObjectMeta, l.cluster.Now())
		delete(e.Annotations, corev1.EndpointsOverCapacity)
		if truncated {
			e.Annotations[corev1.EndpointsOverCapacity] = "truncated"
		}
	}
	verb := "Update"
	switch {
	case stored == nil:
		verb, stored = "Create", &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		fill(stored)
		_, err = l.writer.Create(ctx, stored)
	case maps.Equal(stored.Labels, wanted) && metav1.HasAnnotation(stored.ObjectMeta, corev1.EndpointsOverCapacity) == truncated && sameSubsets(stored.Subsets, subsets):
		return nil
	default:
		err = shared.Edit(ctx, l.writer, stored, fill)
	}
	switch {
	case err == nil || shared.NamespaceIsGoing(err):
		coalesce(ctx, len(pods))
		return nil
	case client.IgnoreLostRace(err) == nil:
		return err
	}
	l.events.Warning(shared.Reference(corev1.SchemeGroupVersion.WithKind("Endpoints"), stored), "FailedTo"+verb+"Endpoint",
		"Failed to %s endpoint %s: %v", strings.ToLower(verb), key, err)
	return workqueue.Reported(err)
}

// coalesce waits longer than after a status, since here the write itself grows with the Pods.
func coalesce(ctx context.Context, pods int) {
	for range 1 + min(pods, legacyCapacity)/250 {
		shared.Coalesce(ctx, pods)
	}
}

// sameSubsets compares encodings, which is much quicker than reflection.
func sameSubsets(a, b []corev1.EndpointSubset) bool {
	return slices.EqualFunc(a, b, func(a, b corev1.EndpointSubset) bool {
		first, errFirst := a.Marshal()
		second, errSecond := b.Marshal()
		return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
	})
}

// subsetsOf returns a subset for each group of ports that the same Pods serve. If they are too many, ready Pods come first.
func subsetsOf(service *corev1.Service, pods []*index.Pod) (subsets []corev1.EndpointSubset, truncated bool) {
	family := corev1.IPv4Protocol
	if len(service.Spec.IPFamilies) > 0 {
		family = service.Spec.IPFamilies[0]
	}
	publishAll := service.Spec.PublishNotReadyAddresses
	pods = slices.DeleteFunc(pods, func(pod *index.Pod) bool {
		return !listed(pod) || pod.Deleted() && !publishAll || addressOf(pod, family) == ""
	})
	slices.SortFunc(pods, func(a, b *index.Pod) int {
		return cmp.Or(control.Before(b.Ready || publishAll, a.Ready || publishAll), cmp.Compare(a.IPs[0].IP, b.IPs[0].IP), cmp.Compare(a.Name, b.Name))
	})
	if truncated = len(pods) > legacyCapacity; truncated {
		pods = pods[:legacyCapacity]
	}

	var ports []corev1.EndpointPort
	servers := map[corev1.EndpointPort][]*index.Pod{}
	for _, pod := range pods {
		for _, port := range portsOf(service, pod) {
			if servers[port] == nil {
				ports = append(ports, port)
			}
			servers[port] = append(servers[port], pod)
		}
	}
	slices.SortFunc(ports, func(a, b corev1.EndpointPort) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Port, b.Port))
	})
	var groups [][]*index.Pod
	for _, port := range ports {
		i := slices.IndexFunc(groups, func(group []*index.Pod) bool { return slices.Equal(group, servers[port]) })
		if i < 0 {
			i, groups, subsets = len(groups), append(groups, servers[port]), append(subsets, corev1.EndpointSubset{})
		}
		subsets[i].Ports = append(subsets[i].Ports, port)
	}
	if len(service.Spec.Ports) == 0 && len(pods) > 0 {
		groups, subsets = [][]*index.Pod{pods}, []corev1.EndpointSubset{{}}
	}
	for i, group := range groups {
		for _, pod := range group {
			address := corev1.EndpointAddress{IP: addressOf(pod, family), Hostname: hostnameOf(service, pod), TargetRef: referenceTo(pod)}
			if pod.Node != "" {
				address.NodeName = new(pod.Node)
			}
			if pod.Ready || publishAll {
				subsets[i].Addresses = append(subsets[i].Addresses, address)
			} else {
				subsets[i].NotReadyAddresses = append(subsets[i].NotReadyAddresses, address)
			}
		}
	}
	return subsets, truncated
}
