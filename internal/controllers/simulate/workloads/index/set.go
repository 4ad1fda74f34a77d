package index

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A Set has the indexes that more than one controller reads.
type Set struct {
	Pods        *Pods
	Nodes       *Index[*Node]
	ReplicaSets *Index[*appsv1.ReplicaSet]
	Claims      *Index[*corev1.PersistentVolumeClaim]
}

// NewSet returns indexes that follow a cluster.
func NewSet(c *shared.Cluster) *Set {
	return &Set{Pods: newPods(c), Nodes: newNodes(c), ReplicaSets: Of[*appsv1.ReplicaSet](c), Claims: Of[*corev1.PersistentVolumeClaim](c)}
}

// A Node is what the controllers need to know of one. Its heartbeats change nothing here, and handlers are not told of them.
type Node struct {
	// ObjectMeta has the name and labels.
	metav1.ObjectMeta
	Taints []corev1.Taint
	Ready  bool
}

func newNodes(c *shared.Cluster) *Index[*Node] {
	x := newIndex[*Node](c)
	shared.WatchObjects(c, func(key workqueue.Key, node *corev1.Node) {
		if node == nil {
			x.set(key, nil)
			return
		}
		n := &Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Taints: node.Spec.Taints}
		n.Ready = slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if !validation.Equal(x.Get("", key.Name), n) {
			x.set(key, n)
		}
	})
	return x
}
