package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/keelson/keelson/internal/controllers/simulate/nodes"
	"github.com/keelson/keelson/internal/controllers/simulate/rules"
)

// DefaultNodes is how many nodes are simulated, unless Config says otherwise.
const DefaultNodes = 3

// ErrNoNodes is the error of whatever needs the part "nodes" while it is off.
var ErrNoNodes = errors.New(`the part "nodes" is not simulated`)

// HasAddresses reports whether a part gives out addresses that must not be dialled.
func (c Config) HasAddresses() bool {
	return slices.Contains(c.Parts, "nodes") || slices.Contains(c.Parts, "loadbalancers")
}

// NewKubelets checks the settings of the part "nodes", and returns its kubelets, or nil if it is off. origin is for a fork.
// They are made before the other parts, since requests for logs and metrics lead to them.
func NewKubelets(c Config, origin *nodes.Kubelets) (*nodes.Kubelets, error) {
	if !slices.Contains(c.Parts, "nodes") {
		if c.Nodes != 0 || len(c.PodRules) > 0 || c.PodRulesFile != "" {
			return nil, fmt.Errorf("a number of nodes or rules for Pods are set, but %w: add it to --simulate", ErrNoNodes)
		}
		return nil, nil
	}
	if c.Nodes < 0 || c.Nodes > nodes.MaxCount {
		return nil, fmt.Errorf("--simulated-nodes is %d: it must be between 1 and %d", c.Nodes, nodes.MaxCount)
	}
	all := c.PodRules
	if c.PodRulesFile != "" && origin == nil {
		read, err := rules.Read(c.PodRulesFile)
		if err != nil {
			return nil, fmt.Errorf("--simulated-pod-rules: %w", err)
		}
		all = slices.Concat(all, read)
	}
	return nodes.New(cmp.Or(c.Nodes, DefaultNodes), all, origin), nil
}
