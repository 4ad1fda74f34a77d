package nodes

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/rules"
)

type containerKind int

const (
	initial containerKind = iota
	sidecar
	regular
	ephemeral
)

// A container is one of a Pod's, during a pass.
type container struct {
	pod    *pass
	kind   containerKind
	spec   *corev1.Container
	status *corev1.ContainerStatus
	rule   rules.Rule
}

const (
	crashLoopBackOff = "CrashLoopBackOff"
	errImagePull     = "ErrImagePull"
	imagePullBackOff = "ImagePullBackOff"
)

// containers returns them in the order in which they start, and gives each a status.
func (p *pass) containers() (all []*container) {
	waiting := "ContainerCreating"
	if len(p.Spec.InitContainers) > 0 {
		waiting = "PodInitializing"
	}
	add := func(kind containerKind, specs []corev1.Container, statuses *[]corev1.ContainerStatus) {
		at := func(name string) int {
			return slices.IndexFunc(*statuses, func(s corev1.ContainerStatus) bool { return s.Name == name })
		}
		for i := range specs {
			if at(specs[i].Name) < 0 {
				state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: waiting}}
				*statuses = append(*statuses, corev1.ContainerStatus{Name: specs[i].Name, Image: specs[i].Image, State: state})
			}
		}
		if kind == regular {
			slices.SortFunc(*statuses, func(a, b corev1.ContainerStatus) int { return cmp.Compare(a.Name, b.Name) })
		}
		for i := range specs {
			c := &container{pod: p, kind: kind, spec: &specs[i], status: &(*statuses)[at(specs[i].Name)]}
			if kind == initial && ptr.Deref(c.spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
				c.kind = sidecar
			}
			c.rule = rules.ForContainer(p.rules, c.spec, kind != regular)
			all = append(all, c)
		}
	}
	add(initial, p.Spec.InitContainers, &p.Status.InitContainerStatuses)
	add(regular, p.Spec.Containers, &p.Status.ContainerStatuses)
	var debuggers []corev1.Container
	for _, c := range p.Spec.EphemeralContainers {
		debuggers = append(debuggers, corev1.Container(c.EphemeralContainerCommon))
	}
	add(ephemeral, debuggers, &p.Status.EphemeralContainerStatuses)
	return all
}

func (c *container) restartPolicy() corev1.RestartPolicy {
	switch {
	case c.kind == ephemeral:
		return corev1.RestartPolicyNever
	case c.spec.RestartPolicy != nil:
		return corev1.RestartPolicy(*c.spec.RestartPolicy)
	case c.kind == initial && c.pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		return corev1.RestartPolicyOnFailure
	}
	return c.pod.Spec.RestartPolicy
}

func (c *container) succeeded() bool {
	return c.status.State.Terminated != nil && c.status.State.Terminated.ExitCode == 0
}

// ending says how the container's process ends, if it does. With no rule, only one that is meant to finish does.
func (c *container) ending() (code int32, reason string, ends bool) {
	switch c.rule.Outcome {
	case rules.Exit:
		return c.rule.ExitCode, "", true
	case rules.CrashLoop:
		return cmp.Or(c.rule.ExitCode, 1), "", true
	case rules.OOMKill:
		return sigkill, "OOMKilled", true
	case "":
		finishes := c.kind != ephemeral && c.restartPolicy() != corev1.RestartPolicyAlways
		return 0, "", finishes || c.rule.ExitAfterSeconds > 0
	}
	return 0, "", false
}

// advance takes the container through all that is due. If it has not started yet, it may do so at from.
func (c *container) advance(from time.Time) {
	for {
		var moved bool
		switch state := c.status.State; {
		case state.Running != nil:
			moved = c.exitIfDue()
		case state.Terminated != nil:
		case c.status.LastTerminationState.Terminated != nil:
			moved = c.restartIfDue()
		default:
			moved = c.start(from)
			// Work that succeeds at once is still seen running. The write brings the Pod back.
			if code, _, ends := c.ending(); ends && code == 0 && c.kind == regular && c.restartPolicy() != corev1.RestartPolicyAlways {
				return
			}
		}
		if !moved {
			return
		}
	}
}

func (c *container) exitIfDue() bool {
	p, status := c.pod, c.status
	if status.ImageID != "" && status.Image != c.spec.Image && c.kind != initial {
		c.note(corev1.EventTypeNormal, "Killing", "Container %s definition changed, will be restarted", c.spec.Name)
		c.exit(p.now, 0, "")
		status.LastTerminationState = status.State
		return c.start(p.now)
	}
	code, reason, ends := c.ending()
	if !ends {
		return false
	}
	at, due := p.reached(status.State.Running.StartedAt.Time, int64(c.rule.ExitAfterSeconds))
	if !due {
		return false
	}
	c.exit(at, code, reason)
	if policy := c.restartPolicy(); policy == corev1.RestartPolicyAlways || policy == corev1.RestartPolicyOnFailure && code != 0 {
		status.LastTerminationState = status.State
		c.wait(crashLoopBackOff, "")
	}
	return true
}

// restartIfDue keeps a kubelet's back-off: none at first, then ten seconds that double up to five minutes, and none again after ten good minutes.
func (c *container) restartIfDue() bool {
	p, last := c.pod, c.status.LastTerminationState.Terminated
	var backOff int64
	if c.status.RestartCount > 0 && last.FinishedAt.Sub(last.StartedAt.Time) <= 10*time.Minute && c.status.Image == c.spec.Image {
		backOff = min(int64(10)<<min(c.status.RestartCount-1, 5), 300)
	}
	at, due := p.reached(last.FinishedAt.Time, backOff)
	if due {
		return c.start(at)
	}
	pod := fmt.Sprintf("%s_%s(%s)", p.Name, p.Namespace, p.UID)
	c.wait(crashLoopBackOff, fmt.Sprintf("back-off %s restarting failed container=%s pod=%s", time.Duration(backOff)*time.Second, c.spec.Name, pod))
	c.note(corev1.EventTypeWarning, "BackOff", "Back-off restarting failed container %s in pod %s", c.spec.Name, pod)
	return false
}

func (c *container) start(at time.Time) bool {
	p, status, image := c.pod, c.status, c.spec.Image
	if c.rule.Outcome == rules.FailPull {
		c.failPull()
		return false
	}
	problem := p.environmentProblem(c.spec)
	if p.badRule != nil {
		problem = p.badRule.Error()
	}
	if problem != "" {
		c.wait("CreateContainerConfigError", problem)
		c.note(corev1.EventTypeWarning, "Failed", "Error: %s", problem)
		return false
	}
	if status.LastTerminationState.Terminated != nil {
		status.RestartCount++
	}
	status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(at)}}
	status.Image, status.ImageID = image, imageID(image)
	status.ContainerID = fmt.Sprintf("keelson://%x", sha256.Sum256(fmt.Append(nil, p.UID, c.spec.Name, status.RestartCount)))
	c.note(corev1.EventTypeNormal, "Pulled", "Container image %q already present on machine", image)
	c.note(corev1.EventTypeNormal, "Created", "Created container: %s", c.spec.Name)
	c.note(corev1.EventTypeNormal, "Started", "Started container %s", c.spec.Name)
	return true
}

func imageID(image string) string {
	if strings.Contains(image, "@") {
		return image
	}
	repository := image
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		repository = image[:colon]
	}
	return fmt.Sprintf("%s@sha256:%x", repository, sha256.Sum256([]byte(image)))
}

// failPull shows the error in one write, and the back-off in the next.
func (c *container) failPull() {
	image := c.spec.Image
	cause := fmt.Sprintf("failed to pull and unpack image %q: not found", image)
	if waiting := c.status.State.Waiting; waiting != nil && (waiting.Reason == errImagePull || waiting.Reason == imagePullBackOff) {
		c.wait(imagePullBackOff, fmt.Sprintf("Back-off pulling image %q: %s: %s", image, errImagePull, cause))
		c.note(corev1.EventTypeNormal, "BackOff", "Back-off pulling image %q", image)
		c.note(corev1.EventTypeWarning, "Failed", "Error: %s", imagePullBackOff)
		return
	}
	c.wait(errImagePull, cause)
	c.note(corev1.EventTypeNormal, "Pulling", "Pulling image %q", image)
	c.note(corev1.EventTypeWarning, "Failed", "Failed to pull image %q: %s", image, cause)
	c.note(corev1.EventTypeWarning, "Failed", "Error: %s", errImagePull)
}

func (c *container) wait(reason, message string) {
	c.status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func (c *container) exit(at time.Time, code int32, reason string) {
	if code == 0 {
		reason = "Completed"
	}
	c.status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: cmp.Or(reason, "Error"), ContainerID: c.status.ContainerID,
		StartedAt: c.status.State.Running.StartedAt, FinishedAt: metav1.NewTime(at),
	}}
}

// kill ends the container for good. One that waits to be restarted is left as it last ended.
func (c *container) kill(at time.Time, code int32) {
	switch status := c.status; {
	case status.State.Running != nil:
		c.note(corev1.EventTypeNormal, "Killing", "Stopping container %s", c.spec.Name)
		c.exit(at, code, "")
	case status.State.Waiting != nil && status.LastTerminationState.Terminated != nil:
		status.State, status.LastTerminationState = status.LastTerminationState, corev1.ContainerState{}
	}
}

func (c *container) note(eventType, reason, format string, args ...any) {
	list := [...]string{initial: "initContainers", sidecar: "initContainers", regular: "containers", ephemeral: "ephemeralContainers"}[c.kind]
	c.pod.note("spec."+list+"{"+c.spec.Name+"}", eventType, reason, fmt.Sprintf(format, args...))
}
