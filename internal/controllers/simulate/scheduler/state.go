package scheduler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// maxCensuses bounds the groups that are kept counted. Each costs a look at every Pod that comes or goes, and siblings come together.
const maxCensuses = 64

// A state has the nodes, and the Pods that are on them or have been given one.
type state struct {
	// nodes also has those that only Pods name. sorted has those that exist, by name.
	nodes  map[string]*node
	sorted []*node
	placed map[workqueue.Key]*footprint
	// byNamespace files the placed Pods under their namespaces, and claimUsers under their claims.
	byNamespace workqueue.Index[string]
	claimUsers  workqueue.Index[workqueue.Key]
	namespaces  map[string]labels.Labels
	// censuses count the Pods of the groups that were last asked about, and shunning the Pods that have each term of anti-affinity.
	censuses []*census
	shunning map[[2]string]*census
}

type node struct {
	// Node has only what matters here, and is nil if it does not exist.
	*corev1.Node
	allocatable, requested map[corev1.ResourceName]int64
	pods                   int64
	hostPorts              index.Counter[corev1.ContainerPort]
	siblings               index.Counter[types.UID]
}

// A census counts some Pods by their nodes.
type census struct {
	term
	byNode index.Counter[*node]
}

func newState() *state {
	return &state{
		nodes: map[string]*node{}, placed: map[workqueue.Key]*footprint{}, byNamespace: workqueue.Index[string]{},
		claimUsers: workqueue.Index[workqueue.Key]{}, namespaces: map[string]labels.Labels{}, shunning: map[[2]string]*census{},
	}
}

func (s *state) editNode(name string, change func(*node)) {
	n := s.nodes[name]
	if n == nil {
		n = &node{requested: map[corev1.ResourceName]int64{}, hostPorts: index.Counter[corev1.ContainerPort]{}, siblings: index.Counter[types.UID]{}}
		s.nodes[name] = n
	}
	change(n)
	if n.Node == nil && n.pods == 0 {
		delete(s.nodes, name)
	}
}

// setNode takes in a node, which is nil if it has gone, and reports whether that was more than a heartbeat.
func (s *state) setNode(name string, written *corev1.Node) (changed bool) {
	var kept *corev1.Node
	if written != nil {
		kept = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: written.Labels}}
		kept.Spec.Taints, kept.Spec.Unschedulable, kept.Status.Allocatable = written.Spec.Taints, written.Spec.Unschedulable, written.Status.Allocatable
	}
	s.editNode(name, func(n *node) {
		if changed = !validation.Equal(n.Node, kept); !changed {
			return
		}
		at, listed := slices.BinarySearchFunc(s.sorted, name, func(n *node, name string) int { return cmp.Compare(n.Name, name) })
		n.Node, n.allocatable = kept, map[corev1.ResourceName]int64{}
		if kept == nil {
			s.sorted = slices.Delete(s.sorted, at, at+1)
			return
		}
		if !listed {
			s.sorted = slices.Insert(s.sorted, at, n)
		}
		for name, quantity := range kept.Status.Allocatable {
			n.allocatable[name] = amountOf(name, quantity)
		}
	})
	return changed
}

func (s *state) setNamespace(name string, entry *resource.Entry) {
	delete(s.namespaces, name)
	if entry != nil {
		s.namespaces[name] = entry.Labels
	}
	s.censuses = slices.DeleteFunc(s.censuses, func(c *census) bool { return c.namespaceSelector != nil || len(c.also) > 0 })
}

func (s *state) add(f *footprint) {
	s.placed[f.key] = f
	s.byNamespace.Insert(f.key.Namespace, f.key)
	for _, claim := range f.claims {
		s.claimUsers.Insert(workqueue.Key{Namespace: f.key.Namespace, Name: claim.name}, f.key)
	}
	s.count(f, +1)
}

func (s *state) remove(f *footprint) {
	delete(s.placed, f.key)
	s.byNamespace.Delete(f.key.Namespace, f.key)
	for _, claim := range f.claims {
		s.claimUsers.Delete(workqueue.Key{Namespace: f.key.Namespace, Name: claim.name}, f.key)
	}
	s.count(f, -1)
}

func (s *state) count(f *footprint, sign int32) {
	s.editNode(f.node, func(n *node) {
		n.pods += int64(sign)
		for _, r := range f.requests {
			n.requested[r.name] += int64(sign) * r.amount
		}
		for _, port := range f.hostPorts {
			n.hostPorts.Add(port, sign)
		}
		if f.owner != "" && !f.deleted {
			n.siblings.Add(f.owner, sign)
		}
		for _, c := range s.censuses {
			if s.includes(&c.group, f) {
				c.byNode.Add(n, sign)
			}
		}
		for _, t := range f.shuns {
			id := [2]string{t.id, t.topologyKey}
			if s.shunning[id] == nil {
				s.shunning[id] = &census{t, index.Counter[*node]{}}
			}
			s.shunning[id].byNode.Add(n, sign)
			if len(s.shunning[id].byNode) == 0 {
				delete(s.shunning, id)
			}
		}
	})
}

func (s *state) spans(g *group, namespace string) bool {
	if slices.Contains(g.namespaces, namespace) {
		return true
	}
	known, exists := s.namespaces[namespace]
	return exists && g.namespaceSelector != nil && g.namespaceSelector.Matches(known)
}

func (s *state) includes(g *group, f *footprint) bool {
	for i := range g.also {
		if !s.includes(&g.also[i], f) {
			return false
		}
	}
	return !(g.living && f.deleted) && s.spans(g, f.key.Namespace) && g.selector.Matches(f.labels)
}

// censusOf returns how many of a group's Pods each node has.
func (s *state) censusOf(g group) index.Counter[*node] {
	if i := slices.IndexFunc(s.censuses, func(c *census) bool { return c.id == g.id }); i >= 0 {
		return s.censuses[i].byNode
	}
	c := &census{term{group: g}, index.Counter[*node]{}}
	for namespace, keys := range s.byNamespace {
		if !s.spans(&g, namespace) {
			continue
		}
		for key := range keys {
			if f := s.placed[key]; s.includes(&g, f) {
				c.byNode.Add(s.nodes[f.node], 1)
			}
		}
	}
	s.censuses = append(s.censuses[max(0, len(s.censuses)+1-maxCensuses):], c)
	return c.byNode
}
