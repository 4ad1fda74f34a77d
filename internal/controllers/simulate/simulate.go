// Package simulate names the parts of a simulated cluster, and starts them.
//
// Each part is a package below this one, and stands in for programs that a real
// cluster runs beside kube-apiserver. Package shared has what they have in common.
package simulate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/controllers/simulate/scheduler"
	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/endpoints"
	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// Config says what is simulated. The zero value simulates nothing.
type Config struct {
	// Parts are among those of Names.
	Parts []string
}

type part struct {
	name     string
	register func(*shared.Cluster)
}

func parts(Config) []part {
	return []part{
		{"workloads", workloads.Register},
		{"scheduler", scheduler.Register},
		{"endpoint-mirroring", endpoints.RegisterMirroring},
	}
}

// Register adds the chosen parts to a manager. stop is to be called once the manager has stopped.
func Register(m *workqueue.Manager, config Config) (stop func()) {
	if len(config.Parts) == 0 {
		return func() {}
	}
	cluster := shared.NewCluster(m)
	for _, p := range parts(config) {
		if slices.Contains(config.Parts, p.name) {
			p.register(cluster)
		}
	}
	return cluster.Resign
}

// Names returns the names of all the parts.
func Names() (names []string) {
	for _, p := range parts(Config{}) {
		names = append(names, p.name)
	}
	return names
}

// Select returns the parts that the terms leave on, in order: "none", or a part's name.
func Select(on, terms []string) ([]string, error) {
	for _, term := range terms {
		switch {
		case term == "none":
			on = nil
		case !slices.Contains(Names(), term):
			return nil, fmt.Errorf("there is no part %q to simulate: choose none or among %s", term, strings.Join(Names(), ", "))
		case !slices.Contains(on, term):
			on = append(slices.Clip(on), term)
		}
	}
	return on, nil
}
