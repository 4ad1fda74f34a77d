package apps

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// A layout has a DaemonSet's Pods and its fitness for each node. It follows the writes of Pods and nodes, under the manager's lock.
type layout struct {
	key        workqueue.Key
	generation int64

	nodeName    string
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
	places      map[string]*place
}

// A place is a node's name, as one DaemonSet sees it.
type place struct {
	// wanted says that a Pod should be started there, and allowed that one may stay.
	exists, wanted, allowed bool
	// pods has the oldest first.
	pods []*index.Pod
	// A failed Pod is not replaced before retryAt, which is backoff after the last one was.
	retryAt time.Time
	backoff time.Duration
}

// withLayout runs use under the manager's lock, unless the set has gone.
func (s *daemonSync) withLayout(use func(*layout)) {
	s.cluster.Current(func() {
		ds := s.ds
		if latest := s.sets.Get(ds.Namespace, ds.Name); latest == nil || latest.UID != ds.UID {
			return
		}
		l := s.layouts[ds.UID]
		if l == nil || l.generation != ds.Generation {
			spec := &ds.Spec.Template.Spec
			l = &layout{
				key: shared.KeyOf(ds), generation: ds.Generation, places: map[string]*place{}, nodeName: spec.NodeName,
				affinity: nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity), tolerations: daemonTolerations(spec),
			}
			for node := range s.nodes.All() {
				l.setNode(node.Name, node)
			}
			for _, pod := range s.pods.ControlledBy(ds) {
				l.addPod(pod)
			}
			s.layouts[ds.UID] = l
		}
		use(l)
	})
}

func (dc *daemonSetController) observeNode(old, node *index.Node) {
	for _, l := range dc.layouts {
		if l.setNode(cmp.Or(node, old).Name, node) {
			dc.sets.Queue.Add(l.key)
		}
	}
}

func (dc *daemonSetController) observePod(old, pod *index.Pod) {
	if l := dc.layouts[index.Controller(old).UID]; l != nil {
		l.edit(old.TargetNode, func(p *place) {
			p.pods = slices.DeleteFunc(p.pods, func(other *index.Pod) bool { return other == old })
		})
	}
	if l := dc.layouts[index.Controller(pod).UID]; l != nil && l.key.Namespace == pod.Namespace {
		l.addPod(pod)
	}
}

func (l *layout) edit(name string, change func(*place)) {
	p := l.places[name]
	if p == nil {
		p = &place{}
		l.places[name] = p
	}
	change(p)
	if !p.exists && len(p.pods) == 0 {
		delete(l.places, name)
	}
}

func (l *layout) addPod(pod *index.Pod) {
	if pod.TargetNode == "" || pod.Ended() && pod.Deleted() {
		return
	}
	l.edit(pod.TargetNode, func(p *place) {
		p.pods = append(p.pods, pod)
		slices.SortFunc(p.pods, func(a, b *index.Pod) int {
			// Of two that were made within a second, that of the older template is the older.
			ga, gb := a.Labels[templateGenerationKey], b.Labels[templateGenerationKey]
			return cmp.Or(control.Before(a.Node == "", b.Node == ""), a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
				cmp.Compare(len(ga), len(gb)), cmp.Compare(ga, gb), cmp.Compare(a.Name, b.Name))
		})
	})
}

// setNode takes in a node, which is nil if it has gone, and reports whether a Pod is to be created or deleted there.
// As with kube-controller-manager, a change that only concerns the status waits for the next sync.
func (l *layout) setNode(name string, node *index.Node) (hasWork bool) {
	var wanted, allowed bool
	if node != nil && (l.nodeName == "" || l.nodeName == name) {
		matches, _ := l.affinity.Match(&corev1.Node{ObjectMeta: node.ObjectMeta}) // a term that is invalid matches nothing
		allowed = matches && l.tolerates(node, corev1.TaintEffectNoExecute)
		wanted = allowed && l.tolerates(node, corev1.TaintEffectNoSchedule)
	}
	l.edit(name, func(p *place) {
		hasWork = wanted && len(p.pods) == 0 || node != nil && !allowed && len(p.pods) > 0 || allowed && !p.exists
		p.exists, p.wanted, p.allowed = node != nil, wanted, allowed
	})
	return hasWork
}

func (l *layout) tolerates(node *index.Node, effect corev1.TaintEffect) bool {
	return !slices.ContainsFunc(node.Taints, func(taint corev1.Taint) bool {
		return taint.Effect == effect && control.Toleration(l.tolerations, &taint) == nil
	})
}

// plan decides what to create and delete. An update goes on only when every node has what it should.
func (s *daemonSync) plan(l *layout) {
	var wanted int32
	for _, p := range l.places {
		wanted += control.Count(p.wanted)
	}
	strategy := s.ds.Spec.UpdateStrategy
	rolling := strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType && strategy.RollingUpdate != nil
	surges := rolling && scaled(strategy.RollingUpdate.MaxSurge, 1, true) > 0
	for name, p := range l.places {
		s.planPlace(name, p, surges)
	}
	slices.Sort(s.creates)
	switch {
	case !rolling || len(s.creates)+len(s.deletes) > 0:
	case surges:
		s.planSurge(l, scaled(strategy.RollingUpdate.MaxSurge, wanted, true))
	default:
		s.planReplacement(l, max(1, scaled(strategy.RollingUpdate.MaxUnavailable, wanted, true)))
	}
}

func (s *daemonSync) planPlace(name string, p *place, surges bool) {
	// The oldest Pod stays. During a surge, so does the oldest of the other revision.
	var old, fresh *index.Pod
	for _, pod := range p.pods {
		switch {
		case pod.Deleted() || !p.exists && pod.Node != "": // the Pod garbage collector sees to those of a node that has gone
		case !p.allowed:
			s.deletes = append(s.deletes, pod)
		case pod.Ended():
			s.planEnded(name, p, pod)
		case fresh == nil && (!surges || s.updated(pod)):
			fresh = pod
		case old == nil && surges && !s.updated(pod):
			old = pod
		default:
			s.deletes = append(s.deletes, pod)
		}
	}
	if old != nil && fresh != nil && (!old.Ready || s.available(fresh)) {
		s.deletes = append(s.deletes, old)
	}
	if p.wanted && (len(p.pods) == 0 || surges && !slices.ContainsFunc(p.pods, func(pod *index.Pod) bool { return !pod.Deleted() })) {
		s.creates = append(s.creates, name)
	}
}

func (s *daemonSync) planEnded(node string, p *place, pod *index.Pod) {
	const longest = 15 * time.Minute
	ref := s.sets.Reference(s.ds)
	switch {
	case pod.Phase == corev1.PodSucceeded:
		s.writer.Events.Normal(ref, "SucceededDaemonPod", "Found succeeded daemon pod %s/%s on node %s, will try to delete it", pod.Namespace, pod.Name, node)
	case p.retryAt.After(s.now):
		s.wake = control.Earliest(s.wake, p.retryAt)
		return
	default:
		if s.now.Sub(p.retryAt) > longest {
			p.backoff = 0
		}
		p.backoff = min(max(2*p.backoff, time.Second), longest)
		p.retryAt = s.now.Add(p.backoff)
		s.writer.Events.Warning(ref, "FailedDaemonPod", "Found failed daemon pod %s/%s on node %s, will try to kill it", pod.Namespace, pod.Name, node)
	}
	s.deletes = append(s.deletes, pod)
}

// versions returns a place's Pod of an old revision, and that of the present one. Either may be nil.
func (s *daemonSync) versions(p *place) (old, fresh *index.Pod) {
	for _, pod := range p.pods {
		switch {
		case pod.Deleted():
		case s.updated(pod):
			fresh = pod
		default:
			old = pod
		}
	}
	return old, fresh
}

// planReplacement deletes old Pods: all that are unavailable, and as many others as the limit leaves room for.
func (s *daemonSync) planReplacement(l *layout, spare int32) {
	var candidates []*index.Pod
	for _, p := range l.places {
		switch old, fresh := s.versions(p); {
		case !p.exists || !p.wanted && len(p.pods) == 0:
		case old == nil:
			spare -= control.Count(fresh == nil || !s.available(fresh))
		case s.available(old):
			candidates = append(candidates, old)
		default:
			spare--
			s.deletes = append(s.deletes, old)
		}
	}
	if spare > 0 {
		slices.SortFunc(candidates, func(a, b *index.Pod) int { return cmp.Compare(a.TargetNode, b.TargetNode) })
		s.deletes = append(s.deletes, candidates[:min(int(spare), len(candidates))]...)
	}
}

// planSurge starts new Pods beside old ones: beside all that are unavailable, and as many others as the limit leaves room for.
func (s *daemonSync) planSurge(l *layout, spare int32) {
	var candidates []string
	for name, p := range l.places {
		switch old, fresh := s.versions(p); {
		case old == nil || !p.exists:
		case fresh != nil:
			spare--
		case !p.wanted:
			if s.available(old) {
				s.deletes = append(s.deletes, old)
			}
		case s.available(old):
			candidates = append(candidates, name)
		default:
			s.creates = append(s.creates, name)
		}
	}
	if spare > 0 {
		slices.Sort(candidates)
		s.creates = append(s.creates, candidates[:min(int(spare), len(candidates))]...)
	}
}
