// Package scheduler stands in for kube-scheduler. It keeps to the same constraints, and says in the same words why a Pod has no node.
// It preempts nothing. Among the nodes that will do it chooses by a simpler rule, which has no chance in it.
//
// One sync makes all decisions, in the order of priority and arrival, and counts each Pod on its node at once.
// The writes that follow have a key for each Pod, so a slow webhook holds up no decision.
package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/btree"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

type scheduler struct {
	cluster         *shared.Cluster
	decide, publish *shared.Queue
	bindings        client.Client[*corev1.Binding]
	statuses        client.Client[*corev1.Pod]
	events          *shared.Recorder
	storage         *storage

	// The manager's lock guards the rest.
	*state
	// pending has the Pods that are this scheduler's to place. Each is in line, blocked, or has been given a node.
	pending  map[workqueue.Key]*candidate
	line     *btree.BTreeG[*candidate]
	arrivals int64
	// blocked has those that no node would take, by what else than a node or more room on one could change that, and then by likeness.
	blocked map[dependence]map[string]*crowd
	// retry is what has changed since they were tried.
	retry dependence
}

// A dependence is a set of the things that decide whether a Pod can be placed.
type dependence int

const (
	onNodes dependence = 1 << iota
	onOtherPods
	onStorage
)

func asScheduler[T resource.Object](objects client.Client[T]) client.Client[T] {
	return objects.WithFieldManager("kube-scheduler").AsUser("system:kube-scheduler")
}

// Register adds the scheduler to a cluster.
func Register(c *shared.Cluster) {
	pods := asScheduler(client.For[*corev1.Pod](c.Registry))
	s := &scheduler{
		cluster: c, statuses: pods.Subresource("status"), bindings: asScheduler(client.Of[*corev1.Binding](c.Registry, pods.Resource().Sub("binding"))),
		events: c.NewRecorder(asScheduler(client.For[*corev1.Event](c.Registry)), corev1.EventSource{Component: corev1.DefaultSchedulerName}),
	}
	s.decide, s.publish = c.NewQueue("scheduler", s.decideAll), c.NewQueue("scheduler", s.publishOne)
	c.OnReset(func() {
		s.state, s.pending, s.blocked = newState(), map[workqueue.Key]*candidate{}, map[dependence]map[string]*crowd{}
		s.line = newLine()
	})
	s.storage = newStorage(c, s.observeStorage)
	c.WatchPods(s.observePod)
	shared.WatchObjects(c, func(key workqueue.Key, node *corev1.Node) {
		if s.setNode(key.Name, node) {
			s.changed(onNodes)
		}
	})
	c.Watch(client.For[*corev1.Namespace](c.Registry).Resource(), func(key workqueue.Key, change registry.Change) {
		s.setNamespace(key.Name, change.Entry)
		s.changed(onOtherPods)
	})
}

// changed has the Pods tried again that a change may have unblocked.
func (s *scheduler) changed(what dependence) {
	for kind, blocked := range s.blocked {
		if kind&what != 0 && len(blocked) > 0 {
			s.retry |= what
			s.decide.Add(workqueue.Key{})
		}
	}
}

// observeStorage is told of a write to a claim, or with an empty key of one to a volume or a class.
func (s *scheduler) observeStorage(claim workqueue.Key) {
	s.changed(onStorage)
	for key := range s.claimUsers[claim] {
		if s.pending[key] != nil {
			s.publish.Add(key)
		}
	}
}

func (s *scheduler) observePod(key workqueue.Key, pod *corev1.Pod) {
	key.Collection = ""
	c := s.pending[key]
	waits := pod != nil && pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && !shared.Ended(pod.Status.Phase) &&
		pod.Spec.SchedulerName == corev1.DefaultSchedulerName && len(pod.Spec.SchedulingGates) == 0
	if waits && c != nil && (c.node != "" || c.generation == pod.Generation && maps.Equal(c.labels, pod.Labels)) {
		return
	}
	if c != nil {
		s.leaveCrowd(c)
		if _, wasInLine := s.line.Delete(c); wasInLine {
			s.callNext(c)
		}
		s.storage.release(c)
		delete(s.pending, key)
	}
	old := s.placed[key]
	switch {
	case waits:
		s.arrivals++
		c = newCandidate(pod, s.arrivals)
		s.pending[key] = c
		s.line.ReplaceOrInsert(c)
		s.decide.Add(workqueue.Key{})
	case pod == nil || pod.Spec.NodeName == "" || shared.Ended(pod.Status.Phase):
		if old != nil {
			s.remove(old)
			s.changed(onNodes)
		}
	case old == nil:
		s.add(newFootprint(pod))
		s.changed(onOtherPods)
	case old.node != pod.Spec.NodeName || old.generation != pod.Generation || old.deleted != (pod.DeletionTimestamp != nil) || !maps.Equal(old.labels, pod.Labels):
		s.remove(old)
		s.add(newFootprint(pod))
		s.changed(onNodes)
	}
}

func (s *scheduler) decideAll(ctx context.Context, _ workqueue.Key) error {
	// The lock is let go between batches, so that handlers keep up.
	const batch = 32
	var retried int
	s.cluster.Current(func() { retried = s.unblock(onOtherPods | onStorage) })
	for more := true; more && ctx.Err() == nil; {
		s.cluster.Current(func() {
			// Room that has just come free is first for those that have been waiting.
			retried += s.unblock(onNodes)
			// Until a Pod is placed, its siblings fail as it did.
			refusals := map[string]string{}
			for range batch {
				var c *candidate
				if c, more = s.line.DeleteMin(); !more {
					return
				}
				s.decideOne(c, refusals)
			}
		})
	}
	shared.Coalesce(ctx, retried)
	return nil
}

func (s *scheduler) decideOne(c *candidate, refusals map[string]string) {
	var chosen *node
	var why string
	if len(refusals) > 0 {
		why = refusals[c.likeness()]
	}
	if why == "" {
		chosen, why = s.choose(c)
	}
	if chosen != nil {
		clear(refusals)
		c.node = chosen.Name
		s.add(c.footprint)
		s.changed(onOtherPods)
		s.publish.Add(c.key)
		s.callNext(c)
		return
	}
	refusals[c.likeness()] = why
	s.block(c, why)
}

// publishOne binds a Pod to the node that it has been given, or says why it has none.
func (s *scheduler) publishOne(ctx context.Context, key workqueue.Key) error {
	var c *candidate
	var nodeName, why string
	var choices []volumeChoice
	s.cluster.Current(func() {
		if c = s.pending[key]; c == nil {
			return
		}
		if n := s.nodes[c.node]; c.node != "" && (n.Node == nil || !s.storage.holds(c, n)) {
			s.takeBack(c)
			return
		}
		nodeName, why, choices = c.node, c.why, slices.Clone(c.choices)
	})
	if nodeName == "" && why == "" {
		return nil
	}
	if nodeName == "" {
		return s.report(ctx, c, corev1.PodReasonUnschedulable, why)
	}
	bound, err := s.storage.bind(ctx, choices, nodeName)
	if err == nil && !bound {
		return nil // the claim's write brings it back here
	}
	if err == nil {
		_, err = s.bindings.Create(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, UID: c.ref.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: nodeName},
		})
	}
	switch {
	case err == nil:
		s.events.Action(c.ref, corev1.EventTypeNormal, "Scheduled", "Binding", fmt.Sprintf("Successfully assigned %s to %s", key, nodeName))
		return nil
	case client.IgnoreLostRace(err) == nil || shared.NamespaceIsGoing(err):
		return workqueue.Reported(err)
	}
	// It keeps its place on the node while it backs off.
	return cmp.Or(s.report(ctx, c, corev1.PodReasonSchedulerError, `running Bind plugin "DefaultBinder": `+err.Error()), workqueue.Reported(err))
}

// takeBack puts a Pod in line again, whose node or volume has gone before it was bound.
func (s *scheduler) takeBack(c *candidate) {
	s.remove(c.footprint)
	s.storage.release(c)
	c.node, c.why = "", ""
	s.line.ReplaceOrInsert(c)
	s.changed(onNodes)
	s.decide.Add(workqueue.Key{})
}

func (s *scheduler) report(ctx context.Context, c *candidate, reason, message string) error {
	var news bool
	err := shared.Edit(ctx, s.statuses, &metav1.ObjectMeta{Namespace: c.key.Namespace, Name: c.key.Name, UID: c.ref.UID}, func(pod *corev1.Pod) {
		old := shared.PodCondition(&pod.Status, corev1.PodScheduled)
		news = pod.Spec.NodeName == "" && (old == nil || old.Message != message)
		if pod.Spec.NodeName != "" {
			return
		}
		condition := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason, Message: message}
		if s.cluster.Registry.Level().Enabled("PodObservedGenerationTracking") {
			condition.ObservedGeneration = pod.Generation
		}
		shared.SetPodCondition(&pod.Status, condition, s.cluster.Now())
	})
	if err == nil && news {
		s.events.Action(c.ref, corev1.EventTypeWarning, "FailedScheduling", "Scheduling", message)
	}
	return client.IgnoreLostRace(err)
}
