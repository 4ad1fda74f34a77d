package control

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
)

// Burst is the most Pods that one sync creates or deletes, so that a status keeps up, and a change of mind is soon heeded.
const Burst = 500

// A PodWriter creates and deletes Pods for one controller, and records that it did.
type PodWriter struct {
	Client client.Client[*corev1.Pod]
	Events *shared.Recorder
}

// NewPodWriter returns a writer with a controller's service account, and its name in Events.
func NewPodWriter(c *shared.Cluster, account, component string) PodWriter {
	return PodWriter{Client: shared.ControllerClient[*corev1.Pod](c, account), Events: c.ControllerRecorder(account, component)}
}

// NewPod returns a Pod that an owner controls, with a name to be generated. It shares nothing with the template.
func NewPod(owner corev1.ObjectReference, template *corev1.PodTemplateSpec) *corev1.Pod {
	template = template.DeepCopy()
	return &corev1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: owner.Namespace, GenerateName: owner.Name + "-",
		Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID, Controller: new(true), BlockOwnerDeletion: new(true),
		}},
	}}
}

// Create creates up to Burst of so many Pods. podAt is called concurrently, and returns a Pod that shares nothing.
func (w PodWriter) Create(ctx context.Context, owner corev1.ObjectReference, count int, podAt func(i int) *corev1.Pod) (created int, _ error) {
	var done atomic.Int64
	err := SlowStart(min(count, Burst), func(i int) error {
		result, err := w.Client.Insert(ctx, podAt(i))
		if err == nil {
			done.Add(1)
			w.Events.Normal(owner, "SuccessfulCreate", "Created pod: %s", result.Entry.Name())
		} else if !shared.NamespaceIsGoing(err) {
			w.Events.Warning(owner, "FailedCreate", "Error creating: %v", err)
		}
		return err
	})
	if shared.NamespaceIsGoing(err) {
		err = nil
	}
	return int(done.Load()), workqueue.Reported(err)
}

// Delete deletes Pods. One that cannot be deleted does not keep the others.
func (w PodWriter) Delete(ctx context.Context, owner corev1.ObjectReference, pods []*index.Pod) error {
	return workqueue.Reported(Each(len(pods), func(i int) error {
		if err := shared.Delete(ctx, w.Client, pods[i], metav1.DeleteOptions{}); err != nil {
			w.Events.Warning(owner, "FailedDelete", "Error deleting: %v", err)
			return fmt.Errorf("unable to delete pods: %w", err)
		}
		w.Events.Normal(owner, "SuccessfulDelete", "Deleted pod: %s", pods[i].Name)
		return nil
	}))
}

// SlowStart calls do for each number below count, in batches that double in size, and stops after one that fails.
// So a quota or a webhook that refuses all is asked once.
func SlowStart(count int, do func(i int) error) error {
	for done := 0; done < count; {
		size := min(done+1, count-done)
		if err := Each(size, func(i int) error { return do(done + i) }); err != nil {
			return err
		}
		done += size
	}
	return nil
}

// Each calls do for each number below count, and returns the first error. Calls overlap, so that their writes share the waits for a disk.
func Each(count int, do func(i int) error) error {
	const most = 32
	if count == 1 {
		return do(0)
	}
	errs := make([]error, count)
	var next atomic.Int64
	var workers sync.WaitGroup
	var panicked atomic.Pointer[string]
	for range min(count, most) {
		workers.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					panicked.Store(new(fmt.Sprintf("%v\n%s", cause, debug.Stack())))
				}
			}()
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				errs[i] = do(i)
			}
		})
	}
	workers.Wait()
	if cause := panicked.Load(); cause != nil {
		panic(*cause) // in the controller's own goroutine, where a host can contain it
	}
	return cmp.Or(errs...)
}

// Before orders false before true.
func Before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// CompareProgress orders Pods by how far they have come towards being ready.
func CompareProgress(a, b *index.Pod) int {
	return cmp.Or(
		Before(a.Node != "", b.Node != ""),
		Before(a.Phase == corev1.PodRunning, b.Phase == corev1.PodRunning),
		Before(a.Phase == corev1.PodUnknown, b.Phase == corev1.PodUnknown),
		Before(a.Ready, b.Ready),
	)
}

// CompareRecord orders Pods of equal progress by how little they have proved themselves.
func CompareRecord(a, b *index.Pod) int {
	if a.Ready && b.Ready && !a.ReadyChanged.Equal(b.ReadyChanged) {
		return b.ReadyChanged.Compare(a.ReadyChanged)
	}
	return cmp.Or(cmp.Compare(b.Restarts, a.Restarts), b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name))
}

// Earliest returns the earlier of two times, of which one that is zero stands for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Count returns 1 for true, and 0 for false.
func Count(yes bool) int32 {
	if yes {
		return 1
	}
	return 0
}

// Toleration returns the first toleration of a taint, or nil.
func Toleration(tolerations []corev1.Toleration, taint *corev1.Taint) *corev1.Toleration {
	for i := range tolerations {
		if tolerations[i].ToleratesTaint(logr.Discard(), taint, false) {
			return &tolerations[i]
		}
	}
	return nil
}
