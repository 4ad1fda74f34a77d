package apps

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
)

func size(rs *appsv1.ReplicaSet) int32 { return ptr.Deref(rs.Spec.Replicas, 1) }

func totalSize(replicaSets []*appsv1.ReplicaSet) (total int32) {
	for _, rs := range replicaSets {
		total += size(rs)
	}
	return total
}

// available discounts the Pods that a ReplicaSet has been told to delete, and still counts.
func available(rs *appsv1.ReplicaSet) int32 { return min(rs.Status.AvailableReplicas, size(rs)) }

func (r *rollout) active() []*appsv1.ReplicaSet {
	return slices.DeleteFunc(r.all(), func(rs *appsv1.ReplicaSet) bool { return size(rs) == 0 })
}

// limits returns how far above its replicas a rolling update may go, and how far below them in available Pods.
func (r *rollout) limits() (surge, unavailable int32) {
	limits := r.d.Spec.Strategy.RollingUpdate
	if r.d.Spec.Strategy.Type != appsv1.RollingUpdateDeploymentStrategyType || limits == nil {
		return 0, 0
	}
	surge, unavailable = scaled(limits.MaxSurge, r.replicas, true), scaled(limits.MaxUnavailable, r.replicas, false)
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return min(surge, math.MaxInt32-r.replicas), min(unavailable, r.replicas)
}

func (r *rollout) maxReplicas() int32 {
	surge, _ := r.limits()
	return r.replicas + surge
}

func (r *rollout) minAvailable() int32 {
	_, unavailable := r.limits()
	return r.replicas - unavailable
}

// sizeAnnotations record what a ReplicaSet's size was a share of.
func (r *rollout) sizeAnnotations() labels.Set {
	return labels.Set{desiredReplicasKey: strconv.Itoa(int(r.replicas)), maxReplicasKey: strconv.Itoa(int(r.maxReplicas()))}
}

// allowedSize returns how large the current ReplicaSet may be now, given its present size.
func (r *rollout) allowedSize(present int32) int32 {
	if r.d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return r.replicas
	}
	return min(r.replicas, max(present, r.maxReplicas()-totalSize(r.old)))
}

// resize changes a ReplicaSet's size, unless it has that one.
func (r *rollout) resize(ctx context.Context, rs *appsv1.ReplicaSet, to int32) error {
	if size(rs) == to {
		return nil
	}
	return r.writeSize(ctx, rs, to)
}

// writeSize gives a ReplicaSet a size, and records what that is a share of.
func (r *rollout) writeSize(ctx context.Context, rs *appsv1.ReplicaSet, to int32) error {
	from := size(rs)
	err := shared.Edit(ctx, r.replicaSets.Client, rs, func(latest *appsv1.ReplicaSet) {
		latest.Spec.Replicas, latest.Annotations = new(to), labels.Merge(latest.Annotations, r.sizeAnnotations())
	})
	if err != nil || from == to {
		return err
	}
	rs.Spec.Replicas = new(to)
	rs.Generation++
	direction := "up"
	if to < from {
		direction = "down"
	}
	r.events.Normal(r.deployments.Reference(r.d), "ScalingReplicaSet", "Scaled %s replica set %s from %d to %d", direction, rs.Name, from, to)
	return nil
}

// roll takes one step of a rolling update: it grows the current ReplicaSet if it may, and else shrinks the old ones.
func (r *rollout) roll(ctx context.Context) error {
	if r.current == nil {
		if err := r.createCurrent(ctx); err != nil {
			return err
		}
	}
	if rs := r.current; rs.Status.Replicas > size(rs) && rs.Status.ObservedGeneration < rs.Generation {
		return nil // it has just been shrunk, and which Pods survive must not depend on who is quicker
	}
	if allowed := r.allowedSize(size(r.current)); allowed != size(r.current) {
		return r.resize(ctx, r.current, allowed)
	}
	// Old Pods that are not available go first, and cost nothing. But as many stay as would be needed if they recovered.
	removable := totalSize(r.old) + available(r.current) - r.minAvailable()
	for _, keepsAvailable := range []bool{true, false} {
		for _, rs := range r.old {
			going := size(rs)
			if keepsAvailable {
				going -= available(rs)
			}
			going = max(0, min(going, removable))
			if err := r.resize(ctx, rs, size(rs)-going); err != nil {
				return err
			}
			removable -= going
		}
	}
	return nil
}

// recreate takes one step of an update in which no new Pod starts until all the old ones have ended.
func (r *rollout) recreate(ctx context.Context) error {
	if totalSize(r.old) > 0 {
		return r.emptyOld(ctx)
	}
	var waiting bool
	r.cluster.Current(func() { waiting = slices.ContainsFunc(r.old, r.hasPodsLeft) })
	switch {
	case waiting:
		return nil
	case r.current == nil:
		return r.createCurrent(ctx)
	}
	return r.resize(ctx, r.current, r.replicas)
}

func (r *rollout) hasPodsLeft(rs *appsv1.ReplicaSet) bool {
	for _, pod := range r.pods.ControlledBy(rs) {
		if !pod.Ended() {
			return true
		}
	}
	// One that has not seen its new size may be creating Pods just now.
	return rs.Status.Replicas > 0 || rs.Status.ObservedGeneration < rs.Generation
}

func (r *rollout) emptyOld(ctx context.Context) error {
	for _, rs := range r.old {
		if err := r.resize(ctx, rs, 0); err != nil {
			return err
		}
	}
	return nil
}

// wasScaled reports whether the Deployment's replicas have changed since its ReplicaSets were sized.
func (r *rollout) wasScaled() bool {
	return slices.ContainsFunc(r.active(), func(rs *appsv1.ReplicaSet) bool {
		desired, err := strconv.Atoi(rs.Annotations[desiredReplicasKey])
		return err == nil && desired != int(r.replicas)
	})
}

// scaleAll follows a change of replicas, without taking a rollout any further.
func (r *rollout) scaleAll(ctx context.Context) error {
	active, all := r.active(), r.all()
	switch {
	case len(all) == 0:
		return nil
	case len(active) == 0:
		return r.resize(ctx, all[len(all)-1], r.replicas)
	case len(active) == 1 && r.wasScaled():
		return r.writeSize(ctx, active[0], r.replicas)
	case len(active) == 1:
		return r.resize(ctx, active[0], r.replicas)
	case r.current != nil && available(r.current) == r.replicas && size(r.current) == r.replicas && numberIn(r.current, desiredReplicasKey) == int64(r.replicas):
		return r.emptyOld(ctx)
	case r.d.Spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType:
		return r.scaleInProportion(ctx, active)
	}
	return nil
}

// scaleInProportion spreads a change over the ReplicaSets of a rollout. The largest takes what rounding leaves.
func (r *rollout) scaleInProportion(ctx context.Context, active []*appsv1.ReplicaSet) error {
	var target int32
	if r.replicas > 0 {
		target = r.maxReplicas()
	}
	left := target - totalSize(active)
	growing := left > 0
	slices.SortFunc(active, compareAge)
	if growing {
		slices.Reverse(active)
	}
	slices.SortStableFunc(active, func(a, b *appsv1.ReplicaSet) int { return cmp.Compare(size(b), size(a)) })
	sizes := make([]int32, len(active))
	for i, rs := range active {
		var change int32
		if before := cmp.Or(numberIn(rs, maxReplicasKey), int64(r.d.Status.Replicas)); before > 0 && left != 0 {
			change = int32(math.Round(float64(size(rs))*float64(target)/float64(before))) - size(rs)
		}
		if growing {
			change = min(change, left)
		} else {
			change = max(change, left)
		}
		sizes[i] = size(rs) + change
		left -= change
	}
	sizes[0] = max(0, sizes[0]+left)
	for i, rs := range active {
		if err := r.writeSize(ctx, rs, sizes[i]); err != nil {
			return err
		}
	}
	return nil
}
