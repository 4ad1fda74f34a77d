package core

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/resource"
)

func podColumns() []resource.Column[pod] {
	specDoc, statusDoc := corev1.PodSpec{}.SwaggerDoc(), corev1.PodStatus{}.SwaggerDoc()
	return []resource.Column[pod]{
		resource.NameColumn[pod](),
		resource.Text("Ready", "The aggregate readiness state of this pod for accepting traffic.", func(p pod) string {
			s := summarizePod(p)
			return fmt.Sprintf("%d/%d", s.ready, s.total)
		}),
		resource.Text("Status", "The aggregate status of the containers in this pod.", func(p pod) string { return summarizePod(p).status }),
		resource.Timed("Restarts", "The number of times the containers in this pod have been restarted and when the last container "+
			"in this pod has restarted.", func(p pod, now time.Time) string { return summarizePod(p).restarts.format(now) }),
		resource.AgeColumn[pod](),
		resource.Text("IP", statusDoc["podIP"], func(p pod) string { return cmp.Or(p.Status.PodIP, "<none>") }).Wide(),
		resource.Text("Node", specDoc["nodeName"], func(p pod) string { return cmp.Or(p.Spec.NodeName, "<none>") }).Wide(),
		resource.Text("Nominated Node", statusDoc["nominatedNodeName"],
			func(p pod) string { return cmp.Or(p.Status.NominatedNodeName, "<none>") }).Wide(),
		resource.Text("Readiness Gates", specDoc["readinessGates"], readinessGatesCell).Wide(),
	}
}

func readinessGatesCell(p pod) string {
	if len(p.Spec.ReadinessGates) == 0 {
		return "<none>"
	}
	open := 0
	for _, gate := range p.Spec.ReadinessGates {
		if podConditionHolds(p, gate.ConditionType) {
			open++
		}
	}
	return fmt.Sprintf("%d/%d", open, len(p.Spec.ReadinessGates))
}

func podRowConditions(p pod) []metav1.TableRowCondition {
	if !podFinished(p) {
		return nil
	}
	message := "The pod has completed successfully."
	if p.Status.Phase == corev1.PodFailed {
		message = "The pod failed."
	}
	return []metav1.TableRowCondition{{Type: metav1.RowCompleted, Status: metav1.ConditionTrue, Reason: string(p.Status.Phase), Message: message}}
}

// A podSummary is what the columns say of a pod's containers.
type podSummary struct {
	ready, total int
	status       string
	restarts     restartCount
}

type restartCount struct {
	count int
	last  time.Time
}

func (r *restartCount) add(s *corev1.ContainerStatus) {
	r.count += int(s.RestartCount)
	if end := s.LastTerminationState.Terminated; end != nil && end.FinishedAt.After(r.last) {
		r.last = end.FinishedAt.Time
	}
}

func (r restartCount) format(now time.Time) string {
	if r.count == 0 || r.last.IsZero() {
		return strconv.Itoa(r.count)
	}
	return fmt.Sprintf("%d (%s ago)", r.count, resource.Age(r.last, now))
}

func summarizePod(p pod) podSummary {
	s := podSummary{total: len(p.Spec.Containers), status: cmp.Or(p.Status.Reason, string(p.Status.Phase))}
	if scheduled := podCondition(p, corev1.PodScheduled); scheduled != nil && scheduled.Reason == corev1.PodReasonSchedulingGated {
		s.status = corev1.PodReasonSchedulingGated
	}
	if sidecarRestarts, done := s.addInitContainers(p); done || podConditionHolds(p, corev1.PodInitialized) {
		s.restarts = sidecarRestarts
		s.addMainContainers(p)
	}
	switch {
	case p.DeletionTimestamp == nil:
	case p.Status.Reason == "NodeLost":
		s.status = "Unknown"
	case !podFinished(p):
		s.status = "Terminating"
	}
	return s
}

// addInitContainers reads as far as the first that holds the pod up, and reports whether none does.
func (s *podSummary) addInitContainers(p pod) (sidecarRestarts restartCount, done bool) {
	sidecars := map[string]bool{}
	for i := range p.Spec.InitContainers {
		if c := &p.Spec.InitContainers[i]; podspec.IsSidecar(c) {
			sidecars[c.Name] = true
			s.total++
		}
	}
	for i := range p.Status.InitContainerStatuses {
		c := &p.Status.InitContainerStatuses[i]
		s.restarts.add(c)
		if sidecars[c.Name] {
			sidecarRestarts.add(c)
		}
		switch end, waiting := c.State.Terminated, c.State.Waiting; {
		case end != nil && end.ExitCode == 0:
			continue
		case sidecars[c.Name] && ptr.Deref(c.Started, false):
			if c.Ready {
				s.ready++
			}
			continue
		case end != nil:
			s.status = "Init:" + terminationReason(end)
		case waiting != nil && waiting.Reason != "" && waiting.Reason != "PodInitializing":
			s.status = "Init:" + waiting.Reason
		default:
			s.status = fmt.Sprintf("Init:%d/%d", i, len(p.Spec.InitContainers))
		}
		return sidecarRestarts, false
	}
	return sidecarRestarts, true
}

// addMainContainers takes the status from the first container that is not running.
func (s *podSummary) addMainContainers(p pod) {
	var running bool
	var status, failure string
	for i := range p.Status.ContainerStatuses {
		c := &p.Status.ContainerStatuses[i]
		s.restarts.add(c)
		switch end, waiting := c.State.Terminated, c.State.Waiting; {
		case waiting != nil && waiting.Reason != "":
			status = cmp.Or(status, waiting.Reason)
		case end != nil:
			status = cmp.Or(status, terminationReason(end))
			if end.ExitCode != 0 {
				failure = cmp.Or(failure, terminationReason(end))
			}
		case c.Ready && c.State.Running != nil:
			running = true
			s.ready++
		}
	}
	s.status = cmp.Or(status, s.status)
	switch {
	case s.status != "Completed":
	case running && podConditionHolds(p, corev1.PodReady):
		s.status = "Running"
	case failure != "":
		s.status = failure
	case running:
		s.status = "NotReady"
	}
}

func terminationReason(end *corev1.ContainerStateTerminated) string {
	switch {
	case end.Reason != "":
		return end.Reason
	case end.Signal != 0:
		return fmt.Sprintf("Signal:%d", end.Signal)
	}
	return fmt.Sprintf("ExitCode:%d", end.ExitCode)
}
