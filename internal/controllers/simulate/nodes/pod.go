package nodes

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/rules"
	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A pass brings one Pod's status up to the present. It changes its own copy of the Pod.
type pass struct {
	*corev1.Pod
	needs
	rules []rules.Rule
	// badRule is what is wrong with the Pod's annotation.
	badRule error

	// What fell due between earliest and now is dated by when it did, so that one step of the clock has the effect of many.
	earliest, now time.Time
	// due is when the next change is, if any is planned.
	due    time.Time
	events []event
}

type event struct{ fieldPath, eventType, reason, message string }

func (k *Kubelets) syncPod(ctx context.Context, key workqueue.Key) error {
	var m machine
	var t tended
	k.cluster.Current(func() {
		if found := k.pods[key]; found != nil && k.machines[found.node] != nil {
			m, t = *k.machines[found.node], *found
		}
	})
	if m.number == 0 {
		return nil
	}
	pods := kubeletClient[*corev1.Pod](k.cluster, t.node)
	pod, err := pods.Get(ctx, key.Namespace, key.Name)
	if err != nil || pod.UID != t.uid {
		return client.IgnoreLostRace(err)
	}
	p := &pass{Pod: pod, needs: needs{ctx: ctx, registry: k.cluster.Registry, namespace: pod.Namespace}, now: k.cluster.Now().Time}
	p.rules, p.badRule = rules.ForPod(*k.rules.Load(), pod)
	if t.synced {
		// What was not planned comes of a new rule, and so happens now.
		p.earliest = p.now
		if !t.due.IsZero() && t.due.Before(p.now) {
			p.earliest = t.due
		}
	}
	if m.stopped {
		return k.markUnready(ctx, pod)
	}
	stored := pod.Status.DeepCopy()
	gone := p.advance(addressOf(m.number), func() (address string) {
		k.cluster.Current(func() {
			if k.pods[key] != nil {
				address = k.addressesOf(t.node).Take(key)
			}
		})
		return address
	})
	changed := !validation.Equal(stored, &pod.Status)
	if changed {
		if err := editSeen(ctx, pods.Subresource("status"), pod, func(latest *corev1.Pod) { latest.Status = pod.Status }); err != nil {
			return err
		}
	}
	if changed || len(p.missing) > 0 {
		k.record(p)
	}
	if gone && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0 {
		return shared.Delete(ctx, pods, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
	}
	k.cluster.Current(func() {
		latest := k.pods[key]
		if latest == nil || latest.uid != t.uid {
			return
		}
		latest.synced, latest.due = true, p.due
		k.podQueue.AddAtLocked(key, p.due)
		k.setMissing(key, latest, p.missing)
		if p.haveChanged() {
			k.podQueue.Add(key)
		}
	})
	return nil
}

// editSeen changes the very version that was seen. If there is a later one, that has queued the Pod again.
func editSeen(ctx context.Context, pods client.Client[*corev1.Pod], seen *corev1.Pod, change func(*corev1.Pod)) error {
	_, err := pods.Edit(ctx, seen.Namespace, seen.Name, func(latest *corev1.Pod) error {
		if latest.ResourceVersion != seen.ResourceVersion {
			return apierrors.NewConflict(corev1.Resource("pods"), seen.Name, errors.New("the object has been modified"))
		}
		change(latest)
		return nil
	})
	return err
}

func (k *Kubelets) record(p *pass) {
	recorder, about := k.recorder(p.Spec.NodeName), shared.Reference(corev1.SchemeGroupVersion.WithKind("Pod"), p.Pod)
	for _, e := range p.events {
		about.FieldPath = e.fieldPath
		if e.eventType == corev1.EventTypeWarning {
			recorder.Warning(about, e.reason, "%s", e.message)
		} else {
			recorder.Normal(about, e.reason, "%s", e.message)
		}
	}
}

// markUnready is all that happens to a Pod whose node has gone away.
func (k *Kubelets) markUnready(ctx context.Context, pod *corev1.Pod) error {
	if !shared.PodConditionIsTrue(&pod.Status, corev1.PodReady) {
		return nil
	}
	pods := shared.ControllerClient[*corev1.Pod](k.cluster, controllerAccount).Subresource("status")
	err := editSeen(ctx, pods, pod, func(latest *corev1.Pod) {
		shared.SetPodCondition(&latest.Status, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, ObservedGeneration: pod.Generation}, k.cluster.Now())
	})
	if err == nil {
		about := shared.Reference(corev1.SchemeGroupVersion.WithKind("Pod"), pod)
		k.cluster.ControllerRecorder(controllerAccount, controllerAccount).Warning(about, "NodeNotReady", "Node is not ready")
	}
	return err
}

// note adds an Event, once however often the pass comes by it.
func (p *pass) note(fieldPath, eventType, reason, message string) {
	if e := (event{fieldPath, eventType, reason, message}); !slices.Contains(p.events, e) {
		p.events = append(p.events, e)
	}
}

// reached reports whether something is due that comes so many seconds after a time, and when it happens. If it is not, it is planned.
func (p *pass) reached(since time.Time, seconds int64) (at time.Time, due bool) {
	const century = 100 * 365 * 24 * 60 * 60 // more would overflow
	at = since.Add(time.Duration(min(seconds, century)) * time.Second)
	if at.After(p.now) {
		if p.due.IsZero() || at.Before(p.due) {
			p.due = at
		}
		return at, false
	}
	if at.Before(p.earliest) {
		at = p.earliest
	}
	return at, true
}

// advance reports whether the Pod has been deleted, and nothing of it is left on the node.
func (p *pass) advance(hostIP string, takeAddress func() string) (gone bool) {
	deleted := p.DeletionTimestamp != nil
	if shared.Ended(p.Status.Phase) {
		return deleted
	}
	if p.isManual() {
		return deleted && p.lingeringIsOver()
	}
	status := &p.Status
	if status.StartTime == nil {
		status.StartTime = new(metav1.NewTime(p.now))
	}
	status.ObservedGeneration, status.HostIP, status.HostIPs = p.Generation, hostIP, []corev1.HostIP{{IP: hostIP}}
	all := p.containers()
	defer func() { p.summarize(all) }()
	if deleted {
		return p.terminate(all)
	}
	if limit := p.Spec.ActiveDeadlineSeconds; limit != nil {
		if at, due := p.reached(status.StartTime.Time, *limit); due {
			p.exceedDeadline(all, at)
			return false
		}
	}
	if status.PodIP == "" && !p.createSandbox(hostIP, takeAddress) {
		return false
	}
	p.run(all)
	return false
}

func (p *pass) isManual() bool {
	for i := range p.Spec.Containers {
		if rules.ForContainer(p.rules, &p.Spec.Containers[i], false).Outcome == rules.Manual {
			return true
		}
	}
	return false
}

func (p *pass) createSandbox(hostIP string, takeAddress func() string) bool {
	if problem := p.mountProblem(p.Pod); problem != "" {
		p.note("", corev1.EventTypeWarning, "FailedMount", problem)
		return false
	}
	address := hostIP
	if !p.Spec.HostNetwork {
		address = takeAddress()
	}
	if address == "" {
		p.note("", corev1.EventTypeWarning, "FailedCreatePodSandBox", "Failed to create pod sandbox: no IP addresses available in the node's range")
		p.reached(p.now, 10)
		return false
	}
	p.Status.PodIP, p.Status.PodIPs = address, []corev1.PodIP{{IP: address}}
	return true
}

// run starts the init containers one after another, and then the rest together.
func (p *pass) run(all []*container) {
	from := p.now
	begun := func(c *container) bool { return c.kind == regular && c.status.ContainerID != "" }
	initialized := slices.ContainsFunc(all, begun)
	blocked := false
	for _, c := range all {
		if blocked && c.kind != ephemeral {
			continue
		}
		wasDone := c.status.State.Terminated != nil
		c.advance(from)
		state := c.status.State
		switch {
		case initialized:
		case c.kind == sidecar:
			blocked = state.Running == nil
		case c.kind == initial && !c.succeeded():
			blocked = true
		case c.kind == initial && !wasDone:
			from = state.Terminated.FinishedAt.Time
		}
	}
	if phaseOf(all) != corev1.PodRunning && phaseOf(all) != corev1.PodPending {
		for _, c := range all {
			c.kill(p.now, 0)
		}
	}
}

func (p *pass) deletedAt() time.Time {
	return p.DeletionTimestamp.Add(-time.Duration(ptr.Deref(p.DeletionGracePeriodSeconds, 0)) * time.Second)
}

// lingeringIsOver is terminate for a Pod whose status is the test's.
func (p *pass) lingeringIsOver() bool {
	var linger int64
	for i := range p.Spec.Containers {
		linger = max(linger, int64(rules.ForContainer(p.rules, &p.Spec.Containers[i], false).LingerSeconds))
	}
	_, over := p.reached(p.deletedAt(), min(linger, ptr.Deref(p.DeletionGracePeriodSeconds, 0)))
	return over
}

// Exit codes of processes that end by a signal.
const sigterm, sigkill = 143, 137

// terminate stops the containers of a deleted Pod. A server stops cleanly, work that is cut short fails, and what outlasts the grace period is killed.
func (p *pass) terminate(all []*container) (gone bool) {
	gone = true
	grace := ptr.Deref(p.DeletionGracePeriodSeconds, 0)
	for _, c := range all {
		linger := int64(c.rule.LingerSeconds)
		if c.status.State.Running == nil {
			c.kill(p.now, 0)
			continue
		}
		switch at, due := p.reached(p.deletedAt(), min(linger, grace)); {
		case !due:
			gone = false
		case linger > grace:
			c.kill(at, sigkill)
		case c.restartPolicy() == corev1.RestartPolicyAlways:
			c.kill(at, 0)
		default:
			c.kill(at, sigterm)
		}
	}
	if gone {
		p.Status.Phase = corev1.PodSucceeded
		if slices.ContainsFunc(all, func(c *container) bool { return c.kind == regular && !c.succeeded() }) {
			p.Status.Phase = corev1.PodFailed
		}
	}
	return gone
}

func (p *pass) exceedDeadline(all []*container, at time.Time) {
	p.Status.Phase, p.Status.Reason, p.Status.Message = corev1.PodFailed, "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
	p.note("", corev1.EventTypeNormal, p.Status.Reason, p.Status.Message)
	for _, c := range all {
		c.kill(at, sigterm)
	}
}
