package index

import (
	"cmp"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// A Pod is what the controllers need to know of one, at a small part of its size.
type Pod struct {
	// ObjectMeta has only those annotations that controllers read.
	metav1.ObjectMeta
	// Node is where it is bound. TargetNode is that too, or else the one node that its affinity names.
	Node, TargetNode string
	Phase            corev1.PodPhase
	Ready            bool
	// ReadyChanged is when Ready last did.
	ReadyChanged time.Time
	// Restarts is the most of any one container, and AllRestarts the sum of all, init containers included.
	Restarts, AllRestarts int32
	// Finished is when the last of its containers ended, or the best guess at that.
	Finished time.Time
	// Disrupted is since when its condition DisruptionTarget has been true, if it is.
	Disrupted time.Time
	// Tracked says that it has the Job controller's finalizer. Outcome is its status if it has, and has failed or is deleted.
	Tracked bool
	Outcome *corev1.PodStatus

	IPs                 []corev1.PodIP
	Hostname, Subdomain string
	NamedPorts          []corev1.ContainerPort
}

// Ended reports whether the Pod has succeeded or failed.
func (p *Pod) Ended() bool { return shared.Ended(p.Phase) }

// Deleted reports whether the Pod has been told to go.
func (p *Pod) Deleted() bool { return p.DeletionTimestamp != nil }

// Active reports whether the Pod runs, or is yet to, and is to go on.
func (p *Pod) Active() bool { return !p.Ended() && !p.Deleted() }

// Terminating reports whether the Pod has been told to go, and has not ended yet.
func (p *Pod) Terminating() bool { return !p.Ended() && p.Deleted() }

// Available reports whether the Pod has been ready for long enough. If it only needs more time, at says until when.
func (p *Pod) Available(minReadySeconds int32, now time.Time) (available bool, at time.Time) {
	if !p.Ready || minReadySeconds == 0 {
		return p.Ready, time.Time{}
	}
	if p.ReadyChanged.IsZero() {
		return false, time.Time{}
	}
	if at = p.ReadyChanged.Add(time.Duration(minReadySeconds) * time.Second); at.After(now) {
		return false, at
	}
	return true, time.Time{}
}

// Pods is the index of Pods.
type Pods = Index[*Pod]

func newPods(c *shared.Cluster) *Pods {
	x := newIndex[*Pod](c)
	last := &Pod{}
	c.WatchPods(func(key workqueue.Key, pod *corev1.Pod) {
		if pod == nil {
			x.set(key, nil)
			return
		}
		p := summarize(pod)
		// Siblings are written one after another, and can share their labels.
		if like := cmp.Or(x.Get(key.Namespace, key.Name), last); maps.Equal(like.Labels, p.Labels) {
			p.Labels = like.Labels
		}
		last = p
		x.set(key, p)
	})
	return x
}

func summarize(pod *corev1.Pod) *Pod {
	spec, status := &pod.Spec, &pod.Status
	p := &Pod{
		ObjectMeta: pod.ObjectMeta, Node: spec.NodeName, TargetNode: targetNode(spec), Phase: status.Phase,
		Tracked: slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer),
		IPs:     status.PodIPs, Hostname: spec.Hostname, Subdomain: spec.Subdomain,
	}
	p.Annotations, p.Finalizers = nil, nil
	for _, key := range [...]string{
		corev1.PodDeletionCost, batchv1.JobCompletionIndexAnnotation, batchv1.JobIndexFailureCountAnnotation, batchv1.JobIndexIgnoredFailureCountAnnotation,
	} {
		if value, found := pod.Annotations[key]; found {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value)
		}
	}
	if c := shared.PodCondition(status, corev1.PodReady); c != nil {
		p.Ready, p.ReadyChanged = c.Status == corev1.ConditionTrue, c.LastTransitionTime.Time
	}
	if c := shared.PodCondition(status, corev1.DisruptionTarget); c != nil && c.Status == corev1.ConditionTrue && c.Reason != corev1.PodReasonTerminationByKubelet {
		p.Disrupted = c.LastTransitionTime.Time
	}
	for i := range status.ContainerStatuses {
		p.Restarts = max(p.Restarts, status.ContainerStatuses[i].RestartCount)
		p.AllRestarts += status.ContainerStatuses[i].RestartCount
	}
	for i := range status.InitContainerStatuses {
		p.AllRestarts += status.InitContainerStatuses[i].RestartCount
	}
	for i := range spec.Containers {
		p.addPorts(&spec.Containers[i])
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; ptr.Deref(c.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			p.addPorts(c)
		}
	}
	if !p.Active() {
		p.Finished = p.finishTime(status)
	}
	if p.Tracked && !p.Active() && p.Phase != corev1.PodSucceeded {
		p.Outcome = new(*status)
	}
	return p
}

func (p *Pod) addPorts(c *corev1.Container) {
	for _, port := range c.Ports {
		if port.Name != "" {
			p.NamedPorts = append(p.NamedPorts, port)
		}
	}
}

func (p *Pod) finishTime(status *corev1.PodStatus) (last time.Time) {
	for _, c := range status.ContainerStatuses {
		if c.State.Terminated == nil || c.State.Terminated.FinishedAt.IsZero() {
			last = time.Time{}
			break
		}
		if at := c.State.Terminated.FinishedAt; at.After(last) {
			last = at.Time
		}
	}
	switch {
	case !last.IsZero():
		return last
	case !p.Ready && !p.ReadyChanged.IsZero():
		return p.ReadyChanged
	case p.Deleted():
		return p.DeletedAt()
	}
	return p.CreationTimestamp.Time
}

// DeletedAt returns when a deleted Pod was told to go. Its deletionTimestamp is the end of its grace period.
func (p *Pod) DeletedAt() time.Time {
	return p.DeletionTimestamp.Add(-time.Duration(ptr.Deref(p.DeletionGracePeriodSeconds, 0)) * time.Second)
}

func targetNode(spec *corev1.PodSpec) string {
	a := spec.Affinity
	if spec.NodeName != "" || a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return spec.NodeName
	}
	for _, term := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}
