package endpoints

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
)

const (
	sliceManager = "endpointslice-controller.k8s.io"
	// sliceCapacity is the most endpoints that the controller puts in one slice.
	sliceCapacity = 100
)

type slice = discoveryv1.EndpointSlice

// A sliceController keeps each Service's EndpointSlices. A Pod's write costs a write of the one slice that has the Pod.
type sliceController struct {
	*services
	queue  *shared.Queue
	slices *index.Index[*slice]
	writer client.Client[*slice]
	events *shared.Recorder

	// The manager's lock guards the rest.
	ledgers map[workqueue.Key]*ledger
	// byNode files each Service under the nodes of its Pods, whose existence and zones show in its slices.
	byNode workqueue.Index[string]
}

// A ledger says how a Service's slices stood after its last sync. Without one, a sync looks at every Pod.
type ledger struct {
	// changed has the names of the Pods that have been written since. The manager's lock guards it, and nodes.
	changed, nodes sets.Set[string]
	// versions has each slice's resourceVersion by its name, and homes the slice of each endpoint. They belong to the sync.
	versions map[string]string
	homes    map[entry]string
}

// An entry names a Pod's endpoint of one family.
type entry struct {
	family discoveryv1.AddressType
	pod    string
}

func registerSlices(s *services) {
	const account = "endpointslice-controller"
	c := s.cluster
	sc := &sliceController{
		services: s, slices: index.Of[*slice](c), writer: shared.ControllerClient[*slice](c, account), events: c.ControllerRecorder(account, "endpoint-slice-controller"),
	}
	sc.queue = c.NewQueue("endpointslice", sc.sync)
	c.OnReset(func() { sc.ledgers, sc.byNode = map[workqueue.Key]*ledger{}, workqueue.Index[string]{} })
	s.podHandlers = append(s.podHandlers, func(service workqueue.Key, pod string) {
		if l := sc.ledgers[service]; l != nil {
			l.changed.Insert(pod)
		}
		sc.queue.Add(service)
	})
	s.OnChange(func(old, service *corev1.Service) { sc.startOver(shared.KeyOf(cmp.Or(service, old))) })
	s.nodes.OnChange(func(old, node *index.Node) {
		if old == nil || node == nil || old.Labels[corev1.LabelTopologyZone] != node.Labels[corev1.LabelTopologyZone] {
			for key := range sc.byNode[cmp.Or(node, old).Name] {
				sc.startOver(key)
			}
		}
	})
	sc.slices.OnChange(func(old, fresh *slice) {
		for _, each := range [...]*slice{old, fresh} {
			if each != nil && each.Labels[discoveryv1.LabelManagedBy] == sliceManager {
				sc.queue.Add(workqueue.Key{Namespace: each.Namespace, Name: each.Labels[discoveryv1.LabelServiceName]})
			}
		}
	})
}

func (sc *sliceController) startOver(key workqueue.Key) {
	sc.dropLedger(key)
	sc.queue.Add(key)
}

func (sc *sliceController) dropLedger(key workqueue.Key) {
	if l := sc.ledgers[key]; l != nil {
		for node := range l.nodes {
			sc.byNode.Delete(node, key)
		}
		delete(sc.ledgers, key)
	}
}

// A placement is an endpoint, and the ports of the slice that it belongs in.
type placement struct {
	endpoint discoveryv1.Endpoint
	ports    []discoveryv1.EndpointPort
}

// A sliceSync is one sync of one Service.
type sliceSync struct {
	*sliceController
	service *corev1.Service
	ledger  *ledger
	labels  labels.Set
	drafts  []*draft
	// wanted has what each entry that is looked at should be, which is nil for one that should not be there.
	wanted map[entry]*placement
}

func (sc *sliceController) sync(ctx context.Context, key workqueue.Key) error {
	s := &sliceSync{sliceController: sc, wanted: map[entry]*placement{}}
	var whole bool
	sc.cluster.Current(func() {
		if s.service = sc.Get(key.Namespace, key.Name); selects(s.service) {
			whole = s.read(key)
		}
	})
	if !selects(s.service) {
		return nil
	}
	if whole {
		s.review()
	}
	s.place()
	err := s.write(ctx)
	if err == nil {
		if len(s.wanted) > 0 {
			shared.Coalesce(ctx, min(len(s.ledger.homes), sliceCapacity))
		}
		return nil
	}
	sc.cluster.Current(func() { sc.dropLedger(key) })
	switch {
	case shared.NamespaceIsGoing(err):
		return nil
	case client.IgnoreLostRace(err) == nil:
		return err
	}
	sc.events.Warning(shared.Reference(corev1.SchemeGroupVersion.WithKind("Service"), s.service), "FailedToUpdateEndpointSlices",
		"Error updating Endpoint Slices for Service %s: %v", key, err)
	return workqueue.Reported(err)
}

// read takes in the slices and the Pods that have changed, or all Pods if someone else has written a slice. The caller has the manager's lock.
func (s *sliceSync) read(key workqueue.Key) (whole bool) {
	own := labels.Set{discoveryv1.LabelServiceName: key.Name, discoveryv1.LabelManagedBy: sliceManager}
	s.labels = labelsFor(s.service, own)
	for _, stored := range s.slices.Select(key.Namespace, labels.SelectorFromValidatedSet(own)) {
		if stored.DeletionTimestamp == nil {
			s.drafts = append(s.drafts, &draft{slice: stored})
		}
	}
	slices.SortFunc(s.drafts, func(a, b *draft) int { return cmp.Compare(a.Name, b.Name) })
	l, selector := s.ledgers[key], s.selectors.Get(key)
	whole = l == nil || len(l.versions) != len(s.drafts) || slices.ContainsFunc(s.drafts, func(d *draft) bool { return l.versions[d.Name] != d.ResourceVersion })
	if whole {
		s.dropLedger(key)
		l = &ledger{changed: sets.New[string](), nodes: sets.New[string](), versions: map[string]string{}, homes: map[entry]string{}}
		s.ledgers[key] = l
		for _, pod := range s.pods.Select(key.Namespace, selector) {
			l.changed.Insert(pod.Name)
		}
	}
	s.ledger = l
	for name := range l.changed {
		pod := s.pods.Get(key.Namespace, name)
		selected := listed(pod) && selector.Matches(labels.Set(pod.Labels))
		if selected {
			l.nodes.Insert(pod.Node)
			s.byNode.Insert(pod.Node, key)
		}
		for _, family := range s.service.Spec.IPFamilies {
			e := entry{discoveryv1.AddressType(family), name}
			s.wanted[e] = nil
			if selected {
				s.wanted[e] = s.placementOf(pod, family)
			}
		}
	}
	l.changed = sets.New[string]()
	return whole
}

func (s *sliceSync) placementOf(pod *index.Pod, family corev1.IPFamily) *placement {
	spec, address, node := &s.service.Spec, addressOf(pod, family), s.nodes.Get("", pod.Node)
	if address == "" || node == nil && !spec.PublishNotReadyAddresses {
		return nil
	}
	e := discoveryv1.Endpoint{Addresses: []string{address}, TargetRef: referenceTo(pod), Conditions: discoveryv1.EndpointConditions{
		Ready: new(spec.PublishNotReadyAddresses || pod.Ready && !pod.Deleted()), Serving: new(pod.Ready), Terminating: new(pod.Deleted()),
	}}
	if pod.Node != "" {
		e.NodeName = new(pod.Node)
	}
	if node != nil && node.Labels[corev1.LabelTopologyZone] != "" {
		e.Zone = new(node.Labels[corev1.LabelTopologyZone])
	}
	if hostname := hostnameOf(s.service, pod); hostname != "" {
		e.Hostname = &hostname
	}
	if *e.Conditions.Ready {
		e.Hints = hintsFor(&e, ptr.Deref(spec.TrafficDistribution, ""))
	}
	return &placement{e, slicePorts(portsOf(s.service, pod))}
}

func hintsFor(e *discoveryv1.Endpoint, distribution string) *discoveryv1.EndpointHints {
	var hints discoveryv1.EndpointHints
	if e.Zone != nil && distribution != "" {
		hints.ForZones = []discoveryv1.ForZone{{Name: *e.Zone}}
	}
	if e.NodeName != nil && distribution == corev1.ServiceTrafficDistributionPreferSameNode {
		hints.ForNodes = []discoveryv1.ForNode{{Name: *e.NodeName}}
	}
	if hints.ForZones == nil && hints.ForNodes == nil {
		return nil
	}
	return &hints
}

func slicePorts(ports []corev1.EndpointPort) (converted []discoveryv1.EndpointPort) {
	for _, p := range ports {
		converted = append(converted, discoveryv1.EndpointPort{Name: &p.Name, Port: &p.Port, Protocol: &p.Protocol, AppProtocol: p.AppProtocol})
	}
	return converted
}
