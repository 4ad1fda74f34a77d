// Package apps has the controllers of ReplicaSets, ReplicationControllers, Deployments, StatefulSets and DaemonSets.
package apps

import (
	"math"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
)

// Register adds the controllers to a cluster.
func Register(c *shared.Cluster, x *index.Set) {
	hasher := &templateHasher{release: c.Registry.Level().Release()}
	revisions := index.Of[*appsv1.ControllerRevision](c)
	registerReplicaSets(c, x)
	registerReplicationControllers(c, x)
	registerDeployments(c, x, hasher)
	registerStatefulSets(c, x, revisions)
	registerDaemonSets(c, x, revisions, hasher)
}

// scaled returns a number, or a percentage of total. Validation has let no other text through.
func scaled(value *intstr.IntOrString, total int32, roundUp bool) int32 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, int(total), roundUp)
	return int32(min(n, math.MaxInt32))
}

// prefixed returns a name that ends in a hash, with as much of the prefix as a limit allows.
func prefixed(prefix string, limit int, hash string) string {
	return prefix[:min(len(prefix), limit)] + "-" + hash
}
