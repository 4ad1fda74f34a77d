package scheduler

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
)

// A trial holds one Pod against each node.
type trial struct {
	*state
	*candidate
	affinity nodeaffinity.RequiredNodeAffinity
	// named has the only nodes that its affinity allows by name, unless it is nil.
	named     sets.Set[string]
	preferred *nodeaffinity.PreferredSchedulingTerms
	neighbours
	volumes *volumeNeeds
}

// choose returns the best node for a Pod, and reserves the volumes that go with it. Or else it says why there is none.
func (s *scheduler) choose(c *candidate) (best *node, why string) {
	if len(s.sorted) == 0 {
		return nil, "no nodes available to schedule pods"
	}
	spec := c.constraints
	t := &trial{state: s.state, candidate: c, affinity: nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity)}
	if t.volumes, why = s.storage.needsOf(c, s.claimUsers); why != "" {
		return nil, fmt.Sprintf("0/%d nodes are available: %s. not found", len(s.sorted), why)
	}
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil {
		t.named = namedNodes(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		t.preferred, _ = nodeaffinity.NewPreferredSchedulingTerms(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) // nil if invalid
	}
	t.findNeighbours()

	var bestRank rank
	for _, n := range s.sorted {
		// Ranking is the cheaper, and spares most nodes the filters.
		r := t.rank(n)
		if best != nil && slices.Compare(r[:], bestRank[:]) >= 0 {
			continue
		}
		if reason, _ := t.objection(n); reason == "" {
			best, bestRank = n, r
		}
	}
	if best == nil {
		return nil, t.explain()
	}
	s.storage.reserve(c, t.volumes, best)
	return best, ""
}

func namedNodes(required *corev1.NodeSelector) (named sets.Set[string]) {
	if required == nil {
		return nil
	}
	named = sets.New[string]()
	for _, term := range required.NodeSelectorTerms {
		i := slices.IndexFunc(term.MatchFields, func(r corev1.NodeSelectorRequirement) bool { return r.Operator == corev1.NodeSelectorOpIn })
		if i < 0 {
			return nil
		}
		named.Insert(term.MatchFields[i].Values...)
	}
	return named
}

// lacksRoom stands for the several reasons of shortages.
const lacksRoom = "lacks room"

// objection returns the first reason for which a node will not do, or "", and whether it would go away with the node's Pods.
func (t *trial) objection(n *node) (reason string, curable bool) {
	switch {
	case t.named != nil && !t.named.Has(n.Name):
		return "node(s) didn't satisfy plugin(s) [NodeAffinity]", false
	case n.Spec.Unschedulable && !t.tolerates(corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}):
		return "node(s) were unschedulable", false
	case t.repelledBy(n):
		return "node(s) had untolerated taint(s)", false
	case !t.selects(n):
		return "node(s) didn't match Pod's node affinity/selector", false
	case slices.ContainsFunc(t.hostPorts, n.portIsTaken):
		return "node(s) didn't have free ports for the requested pod ports", true
	case n.isFull() || slices.ContainsFunc(t.requests, n.lacks):
		return lacksRoom, !slices.ContainsFunc(t.requests, func(r request) bool { return r.amount > n.allocatable[r.name] })
	}
	if reason, curable = t.volumes.objection(n); reason != "" {
		return reason, curable
	}
	return t.neighbourObjection(n)
}

func (t *trial) tolerates(taint corev1.Taint) bool {
	return control.Toleration(t.constraints.Tolerations, &taint) != nil
}

func (t *trial) repelledBy(n *node) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(taint corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !t.tolerates(taint)
	})
}

func (t *trial) selects(n *node) bool {
	matches, _ := t.affinity.Match(n.Node) // a term that is invalid matches nothing
	return matches
}

func (n *node) isFull() bool { return n.pods >= n.allocatable[corev1.ResourcePods] }

func (n *node) lacks(r request) bool { return r.amount > n.allocatable[r.name]-n.requested[r.name] }

func (n *node) portIsTaken(wanted corev1.ContainerPort) bool {
	everywhere := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	for taken := range n.hostPorts {
		if taken.HostPort == wanted.HostPort && taken.Protocol == wanted.Protocol && (taken.HostIP == wanted.HostIP || everywhere(taken.HostIP) || everywhere(wanted.HostIP)) {
			return true
		}
	}
	return false
}

// A rank orders the nodes that will do, the lowest first. Each element counts only where those before it are equal.
type rank [5]int64

func (t *trial) rank(n *node) rank {
	var unwelcome int64
	for _, taint := range n.Spec.Taints {
		unwelcome += int64(control.Count(!t.tolerates(taint)))
	}
	liking := t.likingFor(n)
	if t.preferred != nil {
		liking += t.preferred.Score(n.Node)
	}
	return rank{unwelcome, -liking, t.crowding(n), int64(n.siblings[t.owner]), n.pods}
}

// explain counts the nodes by their objections.
func (t *trial) explain() string {
	reasons, preemption := map[string]int{}, map[string]int{}
	for _, n := range t.sorted {
		reason, curable := t.objection(n)
		if curable {
			preemption["No preemption victims found for incoming pod"]++
		} else {
			preemption["Preemption is not helpful for scheduling"]++
		}
		if reason != lacksRoom {
			reasons[reason]++
			continue
		}
		if n.isFull() {
			reasons["Too many pods"]++
		}
		for _, r := range t.requests {
			if n.lacks(r) {
				reasons["Insufficient "+string(r.name)]++
			}
		}
	}
	sentence := func(counts map[string]int) string {
		var parts []string
		for reason, count := range counts {
			parts = append(parts, fmt.Sprint(count, " ", reason))
		}
		slices.Sort(parts)
		return fmt.Sprintf("0/%d nodes are available: %s.", len(t.sorted), strings.Join(parts, ", "))
	}
	outlook := sentence(preemption)
	if ptr.Deref(t.constraints.PreemptionPolicy, "") == corev1.PreemptNever {
		outlook = "not eligible due to preemptionPolicy=Never."
	}
	return sentence(reasons) + " no new claims to deallocate, preemption: " + outlook
}
