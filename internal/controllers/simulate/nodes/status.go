package nodes

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/simulate/rules"
	"github.com/keelson/keelson/internal/controllers/simulate/shared"
)

func phaseOf(all []*container) corev1.PodPhase {
	var pending, running, failed bool
	for _, c := range all {
		ended := c.status.State.Terminated != nil
		switch {
		case c.kind == initial && ended && !c.succeeded():
			return corev1.PodFailed
		case c.kind != regular:
		case ended:
			failed = failed || !c.succeeded()
		case c.status.ContainerID == "":
			pending = true
		default:
			running = true
		}
	}
	switch {
	case pending:
		return corev1.PodPending
	case running:
		return corev1.PodRunning
	case failed:
		return corev1.PodFailed
	}
	return corev1.PodSucceeded
}

// describe fills in what follows from the container's state and spec. It returns when the container became ready, if it is.
func (c *container) describe() (readyAt time.Time) {
	status := c.status
	running := status.State.Running != nil
	status.Started, status.Ready = new(running), c.kind == initial && c.succeeded()
	switch {
	case !running || c.kind == initial || c.kind == ephemeral:
	case c.rule.Outcome == rules.Unready:
		c.note(corev1.EventTypeWarning, "Unhealthy", "Readiness probe failed: a rule of the simulation keeps this container unready")
	default:
		readyAt, status.Ready = c.pod.reached(status.State.Running.StartedAt.Time, int64(c.rule.ReadyAfterSeconds))
	}
	if c.kind == ephemeral {
		return readyAt
	}
	if running {
		status.Resources, status.AllocatedResources = &c.spec.Resources, c.spec.Resources.Requests
	}
	status.VolumeMounts = nil
	for _, mount := range c.spec.VolumeMounts {
		mounted := corev1.VolumeMountStatus{Name: mount.Name, MountPath: mount.MountPath, ReadOnly: mount.ReadOnly}
		if mount.ReadOnly {
			mounted.RecursiveReadOnly = new(corev1.RecursiveReadOnlyDisabled)
		}
		status.VolumeMounts = append(status.VolumeMounts, mounted)
	}
	return readyAt
}

// summarize sets the Pod's phase and conditions from its containers.
func (p *pass) summarize(all []*container) {
	status := &p.Status
	if !shared.Ended(status.Phase) && p.DeletionTimestamp == nil {
		status.Phase = phaseOf(all)
	}
	var incomplete, unready []string
	var readyAt time.Time
	for _, c := range all {
		if at := c.describe(); at.After(readyAt) {
			readyAt = at
		}
		if c.kind == initial && !c.succeeded() || c.kind == sidecar && status.Phase == corev1.PodPending && c.status.State.Running == nil {
			incomplete = append(incomplete, c.spec.Name)
		}
		if (c.kind == regular || c.kind == sidecar) && !c.status.Ready {
			unready = append(unready, c.spec.Name)
		}
	}
	initialized := verdict{holds: true}
	if len(incomplete) > 0 {
		initialized = verdict{reason: "ContainersNotInitialized", message: fmt.Sprint("containers with incomplete status: ", incomplete)}
	}
	containersReady := verdict{holds: true}
	switch {
	case status.Phase == corev1.PodSucceeded:
		initialized.reason, containersReady = "PodCompleted", verdict{reason: "PodCompleted"}
	case status.Phase == corev1.PodFailed:
		containersReady = verdict{reason: "PodFailed"}
	case len(unready) > 0:
		containersReady = verdict{reason: "ContainersNotReady", message: fmt.Sprint("containers with unready status: ", unready)}
	}
	ready := containersReady
	if ready.holds {
		ready = p.readinessGates()
	}
	if !ready.holds || len(p.Spec.ReadinessGates) > 0 || readyAt.IsZero() {
		readyAt = p.now
	}

	// A kubelet lists the conditions of others first, and then its own in this order.
	own := []corev1.PodCondition{
		p.condition(corev1.PodReadyToStartContainers, verdict{holds: status.PodIP != "" && !shared.Ended(status.Phase)}, p.now),
		p.condition(corev1.PodInitialized, initialized, p.now),
		p.condition(corev1.PodReady, ready, readyAt),
		p.condition(corev1.ContainersReady, containersReady, readyAt),
		p.condition(corev1.PodScheduled, verdict{holds: true}, p.now),
	}
	others := slices.DeleteFunc(status.Conditions, func(old corev1.PodCondition) bool {
		return slices.ContainsFunc(own, func(c corev1.PodCondition) bool { return c.Type == old.Type })
	})
	status.Conditions = slices.Concat(others, own)
}

type verdict struct {
	holds           bool
	reason, message string
}

func (p *pass) condition(conditionType corev1.PodConditionType, v verdict, since time.Time) corev1.PodCondition {
	c := corev1.PodCondition{
		Type: conditionType, Status: corev1.ConditionFalse, Reason: v.reason, Message: v.message,
		ObservedGeneration: p.Generation, LastTransitionTime: metav1.NewTime(since),
	}
	if v.holds {
		c.Status = corev1.ConditionTrue
	}
	if old := shared.PodCondition(&p.Status, conditionType); old != nil && (old.Status == c.Status || old.LastTransitionTime.After(since)) {
		c.LastTransitionTime = old.LastTransitionTime
	}
	return c
}

func (p *pass) readinessGates() verdict {
	var closed []string
	for _, gate := range p.Spec.ReadinessGates {
		switch c := shared.PodCondition(&p.Status, gate.ConditionType); {
		case c == nil:
			closed = append(closed, fmt.Sprintf("corresponding condition of pod readiness gate %q does not exist.", gate.ConditionType))
		case c.Status != corev1.ConditionTrue:
			closed = append(closed, fmt.Sprintf("the status of pod readiness gate %q is not \"True\", but %s", gate.ConditionType, c.Status))
		}
	}
	if len(closed) > 0 {
		return verdict{reason: "ReadinessGatesNotReady", message: strings.Join(closed, ", ")}
	}
	return verdict{holds: true}
}
