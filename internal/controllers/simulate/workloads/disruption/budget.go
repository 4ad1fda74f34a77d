// Package disruption has the controllers that decide when Pods may go and when they must: those of budgets, of taints, and of Pods that are left over.
package disruption

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/control"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Register adds the controllers to a cluster.
func Register(c *shared.Cluster, x *index.Set) {
	registerBudgets(c, x)
	registerStaleConditions(c, x.Pods)
	onNodes := newPodsByNode(c, x.Pods)
	registerTaintEviction(c, x, onNodes)
	registerPodCollector(c, x, onNodes)
}

// evictionTimeout is how long a Pod whose disruption was granted may take to be deleted, before it counts as healthy again.
const evictionTimeout = 2 * time.Minute

type budget = policyv1.PodDisruptionBudget

type budgetController struct {
	cluster     *shared.Cluster
	budgets     *index.Index[*budget]
	pods        *index.Pods
	replicaSets *index.Index[*appsv1.ReplicaSet]
	queue       *shared.Queue
	statuses    client.Client[*budget]
	events      *shared.Recorder

	// The manager's lock guards the rest. selectors has those of the budgets that have a tally.
	selectors *index.Selectors
	tallies   map[workqueue.Key]*tally
}

// A tally has the running counts of the Pods that a budget selects.
type tally struct {
	pods, healthy int32
	// owners counts them by their controllers. Those that have none are under the zero value.
	owners index.Counter[owner]
}

type owner struct {
	apiVersion, kind, name string
	uid                    types.UID
}

func ownerOf(ref metav1.OwnerReference) owner {
	return owner{ref.APIVersion, ref.Kind, ref.Name, ref.UID}
}

func healthy(pod *index.Pod) bool { return pod.Ready && !pod.Deleted() }

func (t *tally) add(pod *index.Pod, sign int32) {
	t.pods += sign
	t.healthy += sign * control.Count(healthy(pod))
	t.owners.Add(ownerOf(index.Controller(pod)), sign)
}

func registerBudgets(c *shared.Cluster, x *index.Set) {
	const account = "disruption-controller"
	b := &budgetController{
		cluster: c, budgets: index.Of[*budget](c), pods: x.Pods, replicaSets: x.ReplicaSets, selectors: index.NewSelectors(c),
		statuses: shared.ControllerClient[*budget](c, account).Subresource("status"), events: c.ControllerRecorder(account, "controllermanager"),
	}
	b.queue = c.NewQueue("disruption", b.sync)
	c.OnReset(func() { b.tallies = map[workqueue.Key]*tally{} })
	b.budgets.OnChange(func(old, pdb *budget) {
		key := shared.KeyOf(cmp.Or(pdb, old))
		if old == nil || pdb == nil || old.Generation != pdb.Generation {
			delete(b.tallies, key)
			b.selectors.Set(key, nil)
		}
		b.queue.Add(key)
	})
	x.Pods.OnChange(func(old, pod *index.Pod) {
		b.count(old, -1)
		b.count(pod, +1)
	})
}

func (b *budgetController) count(pod *index.Pod, sign int32) {
	if pod == nil {
		return
	}
	for key := range b.selectors.Matching(pod) {
		b.tallies[key].add(pod, sign)
		b.queue.Add(key)
	}
}

// read returns a copy of a budget's tally, in which Pods that are about to be evicted are not healthy, and those Pods. The caller has the manager's lock.
func (b *budgetController) read(pdb *budget, ref corev1.ObjectReference) (_ tally, disrupted map[string]metav1.Time) {
	key := shared.KeyOf(pdb)
	if b.tallies[key] == nil {
		b.tallies[key] = &tally{owners: index.Counter[owner]{}}
		b.selectors.Set(key, index.Selector(pdb.Spec.Selector))
		for _, pod := range b.pods.Select(key.Namespace, b.selectors.Get(key)) {
			b.tallies[key].add(pod, +1)
		}
	}
	t := *b.tallies[key]
	t.owners, disrupted = maps.Clone(t.owners), map[string]metav1.Time{}
	for name, at := range pdb.Status.DisruptedPods {
		pod := b.pods.Get(key.Namespace, name)
		switch expiry := at.Add(evictionTimeout); {
		case pod == nil || pod.Deleted() || !b.selectors.Get(key).Matches(labels.Set(pod.Labels)):
		case expiry.After(b.cluster.Registry.Now()):
			disrupted[name] = at
			t.healthy -= control.Count(healthy(pod))
			b.queue.AddAtLocked(key, expiry)
		default:
			b.events.Warning(podReference(pod), "NotDeleted", "Pod was expected by PDB %s/%s to be deleted but it wasn't", ref.Namespace, ref.Name)
		}
	}
	return t, disrupted
}

func podReference(pod metav1.Object) corev1.ObjectReference {
	return shared.Reference(corev1.SchemeGroupVersion.WithKind("Pod"), pod)
}

func (b *budgetController) sync(ctx context.Context, key workqueue.Key) error {
	var pdb *budget
	var ref corev1.ObjectReference
	var t tally
	var disrupted map[string]metav1.Time
	b.cluster.Current(func() {
		if pdb = b.budgets.Get(key.Namespace, key.Name); pdb != nil {
			ref = shared.Reference(policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"), pdb)
			t, disrupted = b.read(pdb, ref)
		}
	})
	if pdb == nil {
		return nil
	}
	if t.pods == 0 {
		b.events.Normal(ref, "NoPods", "No matching pods found")
	}
	status := *pdb.Status.DeepCopy()
	condition := metav1.Condition{
		Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.InsufficientPodsReason, LastTransitionTime: b.cluster.Now(),
	}
	expected, desired, failure := b.expectations(ctx, pdb, ref, t)
	status.DisruptionsAllowed = 0
	if failure != nil {
		b.events.Warning(ref, "CalculateExpectedPodCountFailed", "Failed to calculate the number of expected pods: %v", failure)
		condition.Reason, condition.Message = policyv1.SyncFailedReason, failure.Error()
	} else {
		status.ObservedGeneration, status.DisruptedPods = pdb.Generation, disrupted
		status.ExpectedPods, status.DesiredHealthy, status.CurrentHealthy = expected, desired, t.healthy
		if expected > 0 && t.healthy > desired {
			status.DisruptionsAllowed = t.healthy - desired
			condition.Status, condition.Reason = metav1.ConditionTrue, policyv1.SufficientPodsReason
		}
	}
	condition.ObservedGeneration = status.ObservedGeneration
	apimeta.SetStatusCondition(&status.Conditions, condition)
	if validation.Equal(status, pdb.Status) {
		return nil
	}
	// An eviction that was granted meanwhile must not be forgotten, so this is of the version that was read.
	_, err := shared.Update(ctx, b.statuses, pdb, func(latest *budget) { latest.Status = status })
	shared.Coalesce(ctx, int(t.pods))
	return err
}

// expectations returns how many Pods there should be, and how many of them healthy. Percentages round up.
func (b *budgetController) expectations(ctx context.Context, pdb *budget, ref corev1.ObjectReference, t tally) (expected, desired int32, err error) {
	least, most := pdb.Spec.MinAvailable, pdb.Spec.MaxUnavailable
	switch {
	case least == nil && most == nil:
		return 0, 0, nil
	case most == nil && least.Type == intstr.Int:
		return t.pods, least.IntVal, nil
	}
	if expected, err = b.totalScale(ctx, pdb, t); err != nil {
		return 0, 0, err
	}
	if t.owners[owner{}] > 0 {
		b.events.Warning(ref, "UnmanagedPods", "Pods selected by this PodDisruptionBudget (selector: %v) were found to be unmanaged. "+
			"As a result, the status of the PDB cannot be calculated correctly, which may result in undefined behavior. "+
			`To account for these pods please set ".spec.minAvailable" field of the PDB to an integer value.`, pdb.Spec.Selector)
	}
	share, err := intstr.GetScaledValueFromIntOrPercent(cmp.Or(most, least), int(expected), true)
	if most != nil {
		return expected, max(0, expected-int32(share)), err
	}
	return expected, int32(share), err
}

// totalScale sums the replicas that the Pods' controllers want. A Deployment stands for its ReplicaSets.
func (b *budgetController) totalScale(ctx context.Context, pdb *budget, t tally) (total int32, _ error) {
	counted := sets.New(owner{})
	for direct := range t.owners {
		o := direct
		b.cluster.Current(func() {
			rs := b.replicaSets.Get(pdb.Namespace, o.name)
			if ref := index.Controller(rs); ref.Kind == "Deployment" && rs.UID == o.uid {
				o = ownerOf(ref)
			}
		})
		if counted.Has(o) {
			continue
		}
		counted.Insert(o)
		replicas, found, err := b.scaleOf(ctx, pdb.Namespace, o)
		if err != nil {
			return 0, err
		}
		if !found {
			return 0, fmt.Errorf("found no controllers for pod %q", b.podOf(pdb, direct))
		}
		total += replicas
	}
	return total, nil
}

func (b *budgetController) scaleOf(ctx context.Context, namespace string, o owner) (replicas int32, found bool, _ error) {
	kind := schema.FromAPIVersionAndKind(o.apiVersion, o.kind)
	r := b.cluster.Registry.ResourceOfOwner(kind)
	if r == nil {
		return 0, false, &apimeta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
	}
	scale := r.Sub("scale")
	if scale == nil {
		return 0, false, fmt.Errorf("%s does not implement the scale subresource", r.GroupResource())
	}
	obj, err := client.Of[resource.Object](b.cluster.Registry, r).Get(ctx, namespace, o.name)
	if err != nil || obj.GetUID() != o.uid {
		return 0, false, client.IgnoreLostRace(err)
	}
	replicas, _, _, err = scale.Scale.Read(obj)
	return replicas, true, err
}

// podOf returns the first name among the Pods of an owner that a budget selects.
func (b *budgetController) podOf(pdb *budget, o owner) (first string) {
	selector := index.Selector(pdb.Spec.Selector)
	b.cluster.Current(func() {
		for name, pod := range b.pods.ControlledBy(&metav1.ObjectMeta{Namespace: pdb.Namespace, UID: o.uid}) {
			if (first == "" || name < first) && selector.Matches(labels.Set(pod.Labels)) {
				first = name
			}
		}
	})
	return first
}
