package config

import (
	"github.com/keelson/keelson/internal/controllers/lifecycle"
	"github.com/keelson/keelson/internal/controllers/simulate"
)

// Simulate changes the simulated parts by some terms. A simulated cluster needs its garbage collected,
// its default ServiceAccounts and so on, so any part switches on all the lifecycle controllers.
func (c *Config) Simulate(terms []string) (err error) {
	c.Simulation.Parts, err = simulate.Select(c.Simulation.Parts, terms)
	if len(terms) > 0 && len(c.Simulation.Parts) > 0 {
		c.Lifecycle, _ = lifecycle.Select(c.Lifecycle, []string{"all"}) // a term that is always known
	}
	return err
}
