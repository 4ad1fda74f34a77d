package scheduler

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
)

// neighbours has what the Pods that are placed mean for one that is not.
type neighbours struct {
	// The Pod must be near those of sought, and not near those of shunned, or those that shun it.
	sought, shunned, shunning []domains
	// first says that none of the Pods that it seeks exists, and that it is such a Pod itself.
	first      bool
	liked      []weighted
	hard, soft []spread
}

// domains counts Pods by the value that their nodes have for a label.
type domains struct {
	key    string
	counts map[string]int32
}

type weighted struct {
	domains
	weight int32
}

type spread struct {
	domains
	// most is how many Pods a domain may have before this one.
	most int32
}

func byDomain(key string, byNode index.Counter[*node]) domains {
	d := domains{key, make(map[string]int32, len(byNode))}
	for n, count := range byNode {
		if n.Node == nil {
			continue
		}
		if value, labelled := n.Labels[key]; labelled {
			d.counts[value] += count
		}
	}
	return d
}

// near returns how many Pods are in a node's domain, and whether it is in one.
func (d domains) near(n *node) (count int32, labelled bool) {
	value, labelled := n.Labels[d.key]
	if !labelled {
		return 0, false
	}
	return d.counts[value], true
}

func (t *trial) domainsOf(term term) domains {
	return byDomain(term.topologyKey, t.censusOf(term.group))
}

func (t *trial) findNeighbours() {
	for _, c := range t.state.shunning {
		if t.includes(&c.group, t.footprint) {
			t.neighbours.shunning = append(t.neighbours.shunning, byDomain(c.topologyKey, c.byNode))
		}
	}
	for _, term := range t.shuns {
		t.shunned = append(t.shunned, t.domainsOf(term))
	}
	like := func(terms []corev1.WeightedPodAffinityTerm, sign int32) {
		for _, each := range terms {
			t.liked = append(t.liked, weighted{t.domainsOf(newTerms(t.key.Namespace, each.PodAffinityTerm)[0]), sign * each.Weight})
		}
	}
	affinity := ptr.Deref(t.constraints.Affinity, corev1.Affinity{})
	if a := affinity.PodAntiAffinity; a != nil {
		like(a.PreferredDuringSchedulingIgnoredDuringExecution, -1)
	}
	if a := affinity.PodAffinity; a != nil {
		like(a.PreferredDuringSchedulingIgnoredDuringExecution, +1)
		t.seek(newTerms(t.key.Namespace, a.RequiredDuringSchedulingIgnoredDuringExecution...))
	}
	for _, constraint := range t.constraints.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			t.hard = append(t.hard, t.spreadOf(constraint))
		} else {
			t.soft = append(t.soft, t.spreadOf(constraint))
		}
	}
}

// seek finds the Pods that required affinity is to. To kube-scheduler, only one that meets all the terms meets any.
func (t *trial) seek(terms []term) {
	if len(terms) == 0 {
		return
	}
	g := intersection(terms)
	t.first = t.includes(&g, t.footprint)
	for _, term := range terms {
		d := byDomain(term.topologyKey, t.censusOf(g))
		t.sought = append(t.sought, d)
		t.first = t.first && len(d.counts) == 0
	}
}

func (t *trial) spreadOf(c corev1.TopologySpreadConstraint) spread {
	selector := c.LabelSelector.DeepCopy()
	for _, key := range c.MatchLabelKeys {
		if value, found := t.labels[key]; found && selector != nil {
			selector.MatchLabels = labels.Merge(selector.MatchLabels, labels.Set{key: value})
		}
	}
	g := newGroup(selector, []string{t.key.Namespace}, nil, true)
	var byNode index.Counter[*node]
	if !g.selector.Empty() { // to kube-scheduler, that counts no Pod
		byNode = t.censusOf(g)
	}
	s := spread{domains: domains{c.TopologyKey, map[string]int32{}}}
	for _, n := range t.sorted {
		lacksLabel := func(other corev1.TopologySpreadConstraint) bool {
			return other.WhenUnsatisfiable == c.WhenUnsatisfiable && !labels.Set(n.Labels).Has(other.TopologyKey)
		}
		switch {
		case slices.ContainsFunc(t.constraints.TopologySpreadConstraints, lacksLabel):
		case ptr.Deref(c.NodeAffinityPolicy, "") != corev1.NodeInclusionPolicyIgnore && !t.selects(n):
		case ptr.Deref(c.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor && t.repelledBy(n):
		default:
			s.counts[n.Labels[c.TopologyKey]] += byNode[n]
		}
	}
	var fewest int32
	if len(s.counts) >= int(ptr.Deref(c.MinDomains, 1)) {
		fewest = math.MaxInt32
		for _, count := range s.counts {
			fewest = min(fewest, count)
		}
	}
	s.most = fewest + min(c.MaxSkew, math.MaxInt32-fewest) - control.Count(t.includes(&g, t.footprint))
	return s
}

func (b *neighbours) neighbourObjection(n *node) (reason string, curable bool) {
	for _, s := range b.hard {
		if count, labelled := s.near(n); !labelled {
			return "node(s) didn't match pod topology spread constraints (missing required label)", false
		} else if count > s.most {
			return "node(s) didn't match pod topology spread constraints", true
		}
	}
	for _, d := range b.sought {
		if count, labelled := d.near(n); !labelled || count == 0 && !b.first {
			return "node(s) didn't match pod affinity rules", false
		}
	}
	occupied := func(d domains) bool {
		count, _ := d.near(n)
		return count > 0
	}
	if slices.ContainsFunc(b.shunned, occupied) {
		return "node(s) didn't match pod anti-affinity rules", true
	}
	if slices.ContainsFunc(b.shunning, occupied) {
		return "node(s) didn't satisfy existing pods anti-affinity rules", true
	}
	return "", false
}

func (b *neighbours) likingFor(n *node) (liking int64) {
	for _, w := range b.liked {
		count, _ := w.near(n)
		liking += int64(count) * int64(w.weight)
	}
	return liking
}

// crowding is high where the constraints that need not be kept would rather not have the Pod.
func (b *neighbours) crowding(n *node) (total int64) {
	for _, s := range b.soft {
		count, labelled := s.near(n)
		if !labelled {
			count = math.MaxInt32
		}
		total += int64(count)
	}
	return total
}
