package apps

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
)

func registerReplicaSets(c *shared.Cluster, x *index.Set) {
	const name = "replicaset-controller"
	statuses := shared.ControllerClient[*appsv1.ReplicaSet](c, name).Subresource("status")
	registerReplicaController(c, x.ReplicaSets, x.Pods, replicaKind[*appsv1.ReplicaSet]{
		kind: appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), account: name, component: name,
		view: func(rs *appsv1.ReplicaSet) (appsv1.ReplicaSetSpec, appsv1.ReplicaSetStatus) {
			return rs.Spec, rs.Status
		},
		writeStatus: func(ctx context.Context, rs *appsv1.ReplicaSet, status appsv1.ReplicaSetStatus) error {
			return shared.Edit(ctx, statuses, rs, func(latest *appsv1.ReplicaSet) { latest.Status = *status.DeepCopy() })
		},
		relatives: func(rs *appsv1.ReplicaSet) []*appsv1.ReplicaSet {
			return x.ReplicaSets.List(&metav1.ObjectMeta{Namespace: rs.Namespace, UID: index.Controller(rs).UID})
		},
	})
}

func registerReplicationControllers(c *shared.Cluster, x *index.Set) {
	const name = "replication-controller"
	type controller = *corev1.ReplicationController
	controllers := index.Of[controller](c)
	statuses := shared.ControllerClient[controller](c, name).Subresource("status")
	registerReplicaController(c, controllers, x.Pods, replicaKind[controller]{
		kind: corev1.SchemeGroupVersion.WithKind("ReplicationController"), account: name, component: name, view: asReplicaSet,
		writeStatus: func(ctx context.Context, rc controller, status appsv1.ReplicaSetStatus) error {
			return shared.Edit(ctx, statuses, rc, func(latest controller) { latest.Status = asControllerStatus(status) })
		},
		relatives: func(rc controller) []controller {
			return controllers.List(&metav1.ObjectMeta{Namespace: rc.Namespace, UID: index.Controller(rc).UID})
		},
	})
}

func asReplicaSet(rc *corev1.ReplicationController) (appsv1.ReplicaSetSpec, appsv1.ReplicaSetStatus) {
	spec := appsv1.ReplicaSetSpec{
		Replicas: rc.Spec.Replicas, MinReadySeconds: rc.Spec.MinReadySeconds,
		Selector: &metav1.LabelSelector{MatchLabels: rc.Spec.Selector}, Template: ptr.Deref(rc.Spec.Template, corev1.PodTemplateSpec{}),
	}
	s := rc.Status
	status := appsv1.ReplicaSetStatus{
		Replicas: s.Replicas, FullyLabeledReplicas: s.FullyLabeledReplicas, ReadyReplicas: s.ReadyReplicas,
		AvailableReplicas: s.AvailableReplicas, ObservedGeneration: s.ObservedGeneration,
	}
	for _, c := range s.Conditions {
		status.Conditions = append(status.Conditions, appsv1.ReplicaSetCondition{
			Type: appsv1.ReplicaSetConditionType(c.Type), Status: c.Status, Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
		})
	}
	return spec, status
}

func asControllerStatus(s appsv1.ReplicaSetStatus) corev1.ReplicationControllerStatus {
	status := corev1.ReplicationControllerStatus{
		Replicas: s.Replicas, FullyLabeledReplicas: s.FullyLabeledReplicas, ReadyReplicas: s.ReadyReplicas,
		AvailableReplicas: s.AvailableReplicas, ObservedGeneration: s.ObservedGeneration,
	}
	for _, c := range s.Conditions {
		status.Conditions = append(status.Conditions, corev1.ReplicationControllerCondition{
			Type: corev1.ReplicationControllerConditionType(c.Type), Status: c.Status, Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
		})
	}
	return status
}
