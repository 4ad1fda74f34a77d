package testmode

import (
	"context"

	"github.com/keelson/keelson/internal/controllers/simulate"
	"github.com/keelson/keelson/internal/controllers/simulate/nodes"
	"github.com/keelson/keelson/internal/controllers/simulate/rules"
)

// SetPodRules replaces the rules of the simulated nodes, and settles.
func (c *Controls) SetPodRules(ctx context.Context, all []rules.Rule) error {
	return c.changeKubelets(ctx, func(k *nodes.Kubelets) error { return k.SetRules(all) })
}

// SetStopped has a simulated node go away or return, and settles.
func (c *Controls) SetStopped(ctx context.Context, node string, stopped bool) error {
	return c.changeKubelets(ctx, func(k *nodes.Kubelets) error { return k.SetStopped(ctx, node, stopped) })
}

// changeKubelets settles first, so that what was due before the change is not subject to it.
func (c *Controls) changeKubelets(ctx context.Context, change func(*nodes.Kubelets) error) error {
	kubelets := c.plane.Kubelets()
	if kubelets == nil {
		return simulate.ErrNoNodes
	}
	if err := c.Settle(ctx); err != nil {
		return err
	}
	if err := change(kubelets); err != nil {
		return err
	}
	return c.Settle(ctx)
}
