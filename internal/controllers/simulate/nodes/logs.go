package nodes

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/controllers/simulate/rules"
	"github.com/keelson/keelson/internal/registry/client"
)

const usualLog = "This container is simulated by keelson: nothing runs in it.\n"

func (k *Kubelets) containerOf(pod *corev1.Pod, name string) *container {
	p := &pass{Pod: pod}
	p.rules, _ = rules.ForPod(*k.rules.Load(), pod) // a bad annotation shows in the status
	all := p.containers()
	return all[slices.IndexFunc(all, func(c *container) bool { return c.spec.Name == name })]
}

// Log returns the log of one of a Pod's containers, all of which it printed as it started. One that is followed ends with the container, or with ctx.
func (k *Kubelets) Log(ctx context.Context, node *corev1.Node, pod *corev1.Pod, name string, options *corev1.PodLogOptions) (io.Reader, error) {
	if isStopped(node) {
		return nil, apierrors.NewServiceUnavailable(fmt.Sprintf("the simulated node %s is stopped", node.Name))
	}
	c := k.containerOf(pod, name)
	state, last := c.status.State, c.status.LastTerminationState.Terminated
	var printed time.Time
	switch {
	case options.Previous && last == nil:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("previous terminated container %q in pod %q not found", name, pod.Name))
	case options.Previous || state.Waiting != nil && last != nil:
		printed = last.StartedAt.Time
	case state.Running != nil:
		printed = state.Running.StartedAt.Time
	case state.Terminated != nil:
		printed = state.Terminated.StartedAt.Time
	case c.rule.Outcome != rules.Manual:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("container %q in pod %q is waiting to start: %s", name, pod.Name, whyWaiting(state.Waiting)))
	}
	var text io.Reader = strings.NewReader(excerpt(cmp.Or(c.rule.Logs, usualLog), printed, k.cluster.Registry.Now(), options))
	if options.Follow && !options.Previous && state.Running != nil {
		text = io.MultiReader(text, silence(func() { k.awaitExit(ctx, pod, c.status) }))
	}
	if options.LimitBytes != nil {
		text = io.LimitReader(text, *options.LimitBytes)
	}
	return text, nil
}

func whyWaiting(waiting *corev1.ContainerStateWaiting) string {
	switch {
	case waiting == nil:
		return "ContainerCreating"
	case waiting.Reason == errImagePull:
		return "image can't be pulled"
	case waiting.Reason == imagePullBackOff:
		return "trying and failing to pull image"
	}
	return waiting.Reason
}

func excerpt(log string, printed, now time.Time, options *corev1.PodLogOptions) string {
	if options.SinceTime != nil && printed.Before(options.SinceTime.Time) || options.SinceSeconds != nil && now.Sub(printed).Seconds() > float64(*options.SinceSeconds) {
		return ""
	}
	lines := slices.Collect(strings.Lines(log))
	if tail := options.TailLines; tail != nil && *tail < int64(len(lines)) {
		lines = lines[len(lines)-int(*tail):]
	}
	if options.Timestamps {
		for i := range lines {
			lines[i] = printed.UTC().Format("2006-01-02T15:04:05.000000000Z ") + lines[i]
		}
	}
	return strings.Join(lines, "")
}

// A silence is a reader that has nothing, and ends when the function returns.
type silence func()

func (wait silence) Read([]byte) (int, error) {
	wait()
	return 0, io.EOF
}

// awaitExit looks now and then, so that a followed log adds nothing to the cost of writes.
func (k *Kubelets) awaitExit(ctx context.Context, pod *corev1.Pod, running *corev1.ContainerStatus) {
	pods := client.For[*corev1.Pod](k.cluster.Registry)
	for {
		latest, err := pods.Get(ctx, pod.Namespace, pod.Name)
		if err != nil || latest.UID != pod.UID {
			return
		}
		if status := k.containerOf(latest, running.Name).status; status.State.Running == nil || status.ContainerID != running.ContainerID {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}
