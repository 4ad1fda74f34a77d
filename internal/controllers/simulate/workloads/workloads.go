// Package workloads stands in for the controllers of kube-controller-manager that make Pods, and that follow them.
//
// What clients see of them is the same, down to hashes, conditions and Events. But they wait for no cache:
// a sync sees its own writes, so it needs no record of what it expects, and a restart loses nothing.
package workloads

import (
	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/apps"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/binder"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/disruption"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/endpoints"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/jobs"
)

// Register adds the controllers to a cluster.
func Register(c *shared.Cluster) {
	x := index.NewSet(c)
	apps.Register(c, x)
	jobs.Register(c, x)
	endpoints.Register(c, x)
	disruption.Register(c, x)
	binder.Register(c, x)
}
