package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// A footprint is what a Pod on a node means for others.
type footprint struct {
	key        workqueue.Key
	node       string
	generation int64
	labels     labels.Set
	owner      types.UID
	deleted    bool
	requests   []request
	hostPorts  []corev1.ContainerPort
	// shuns has its required anti-affinity.
	shuns  []term
	claims []claimUse
}

// A request is in thousandths for CPU, and in whole units for the rest.
type request struct {
	name   corev1.ResourceName
	amount int64
}

type claimUse struct {
	name      string
	ephemeral bool
}

func amountOf(name corev1.ResourceName, quantity apiresource.Quantity) int64 {
	// Absurd amounts must not wrap around when they are added up.
	const most = 1 << 56
	if name == corev1.ResourceCPU && quantity.CmpInt64(most/1000) < 0 {
		return quantity.MilliValue()
	}
	if name == corev1.ResourceCPU || quantity.CmpInt64(most) > 0 {
		return most
	}
	return quantity.Value()
}

func newFootprint(pod *corev1.Pod) *footprint {
	f := &footprint{
		key: shared.KeyOf(pod), node: pod.Spec.NodeName, generation: pod.Generation, labels: pod.Labels,
		owner: index.Controller(pod).UID, deleted: pod.DeletionTimestamp != nil,
	}
	for name, quantity := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if !quantity.IsZero() {
			f.requests = append(f.requests, request{name, amountOf(name, quantity)})
		}
	}
	slices.SortFunc(f.requests, func(a, b request) int { return cmp.Compare(a.name, b.name) })
	addPorts := func(c *corev1.Container) {
		for _, port := range c.Ports {
			if port.HostPort > 0 {
				f.hostPorts = append(f.hostPorts, port)
			}
		}
	}
	for i := range pod.Spec.Containers {
		addPorts(&pod.Spec.Containers[i])
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			addPorts(c)
		}
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		f.shuns = newTerms(pod.Namespace, a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			f.claims = append(f.claims, claimUse{name: v.PersistentVolumeClaim.ClaimName})
		} else if v.Ephemeral != nil {
			f.claims = append(f.claims, claimUse{name: pod.Name + "-" + v.Name, ephemeral: true})
		}
	}
	return f
}

// A candidate is a Pod that is to be placed. It has been given a node once its footprint has one.
type candidate struct {
	*footprint
	ref      corev1.ObjectReference
	priority int32
	arrival  int64
	// constraints has only those parts of the spec.
	constraints *corev1.PodSpec
	text        string

	// why is the reason that it was last refused for, and choices are the volumes that go with its node.
	why     string
	choices []volumeChoice
}

func newCandidate(pod *corev1.Pod, arrival int64) *candidate {
	spec := &pod.Spec
	return &candidate{
		footprint: newFootprint(pod), ref: shared.Reference(corev1.SchemeGroupVersion.WithKind("Pod"), pod), priority: ptr.Deref(spec.Priority, 0), arrival: arrival,
		constraints: &corev1.PodSpec{
			NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations,
			TopologySpreadConstraints: spec.TopologySpreadConstraints, PreemptionPolicy: spec.PreemptionPolicy,
		},
	}
}

// likeness is the same for Pods that the same nodes would take.
func (c *candidate) likeness() string {
	if c.text == "" {
		encoded, _ := c.constraints.Marshal() // it has been decoded from the same
		c.text = fmt.Sprint(c.key.Namespace, c.labels, c.requests, c.hostPorts, c.claims) + string(encoded)
	}
	return c.text
}

func (c *candidate) dependence() dependence {
	d := onNodes
	if a := c.constraints.Affinity; len(c.constraints.TopologySpreadConstraints) > 0 || a != nil && (a.PodAffinity != nil || a.PodAntiAffinity != nil) {
		d |= onOtherPods
	}
	if len(c.claims) > 0 {
		d |= onStorage
	}
	return d
}

// A group is the Pods that a term or a constraint is about.
type group struct {
	// id is the same for groups that are.
	id         string
	selector   labels.Selector
	namespaces []string
	// namespaceSelector is nil if there are only those that are named.
	namespaceSelector labels.Selector
	// living leaves out Pods that are deleted.
	living bool
	// also has further groups that its Pods must be in.
	also []group
}

func newGroup(selector *metav1.LabelSelector, namespaces []string, namespaceSelector *metav1.LabelSelector, living bool) group {
	g := group{selector: index.Selector(selector), namespaces: namespaces, living: living}
	if namespaceSelector != nil {
		g.namespaceSelector = index.Selector(namespaceSelector)
	}
	g.id = fmt.Sprintf("%t %q %q %v %t", selector == nil, g.selector, namespaces, g.namespaceSelector, living)
	return g
}

// intersection returns the group of the Pods that all of some terms are about.
func intersection(terms []term) group {
	g := terms[0].group
	for _, t := range terms[1:] {
		g.id, g.also = g.id+" and "+t.id, append(g.also, t.group)
	}
	return g
}

// A term is a group, and the label whose values say which nodes are near its Pods.
type term struct {
	group
	topologyKey string
}

func newTerms(namespace string, terms ...corev1.PodAffinityTerm) (compiled []term) {
	for _, t := range terms {
		namespaces := t.Namespaces
		if len(namespaces) == 0 && t.NamespaceSelector == nil {
			namespaces = []string{namespace}
		}
		compiled = append(compiled, term{newGroup(t.LabelSelector, namespaces, t.NamespaceSelector, false), t.TopologyKey})
	}
	return compiled
}
