// Package simulate names the parts of a simulated cluster, and starts them.
//
// Each part is a package below this one, and stands in for programs that a real
// cluster runs beside kube-apiserver. Package shared has what they have in common.
package simulate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/controllers/simulate/loadbalancers"
	"github.com/keelson/keelson/internal/controllers/simulate/nodes"
	"github.com/keelson/keelson/internal/controllers/simulate/rules"
	"github.com/keelson/keelson/internal/controllers/simulate/scheduler"
	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/volumes"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/endpoints"
	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// Config says what is simulated. The zero value simulates nothing.
type Config struct {
	// Parts are among those of Names.
	Parts []string
	// Nodes is how many the part "nodes" registers, or 0 for DefaultNodes.
	Nodes int
	// PodRules, which have been checked, go before those in PodRulesFile.
	PodRules     []rules.Rule
	PodRulesFile string
}

type part struct {
	name     string
	register func(*shared.Cluster)
}

func parts(kubelets *nodes.Kubelets) []part {
	return []part{
		{"workloads", workloads.Register},
		{"scheduler", scheduler.Register},
		{"nodes", kubelets.Register},
		{"volumes", volumes.Register},
		{"loadbalancers", loadbalancers.Register},
		{"endpoint-mirroring", endpoints.RegisterMirroring},
	}
}

// Register adds the chosen parts to a manager. stop is to be called once the manager has stopped.
func Register(m *workqueue.Manager, config Config, kubelets *nodes.Kubelets) (stop func()) {
	if len(config.Parts) == 0 {
		return func() {}
	}
	cluster := shared.NewCluster(m)
	for _, p := range parts(kubelets) {
		if slices.Contains(config.Parts, p.name) {
			p.register(cluster)
		}
	}
	return cluster.Resign
}

// Names returns the names of all the parts.
func Names() (names []string) {
	for _, p := range parts(nil) {
		names = append(names, p.name)
	}
	return names
}

// Select returns the parts that the terms leave on, in order: "all", "none", or a part's name.
func Select(on, terms []string) ([]string, error) {
	for _, term := range terms {
		switch {
		case term == "all":
			on = Names()
		case term == "none":
			on = nil
		case !slices.Contains(Names(), term):
			return nil, fmt.Errorf("there is no part %q to simulate: choose all, none or among %s", term, strings.Join(Names(), ", "))
		case !slices.Contains(on, term):
			on = append(slices.Clip(on), term)
		}
	}
	return on, nil
}
