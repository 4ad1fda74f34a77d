package admission

import (
	"strings"
	"time"

	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
)

// A Chain runs plugins in the reference's order. It implements registry.Admission.
type Chain struct {
	mutating, validating step
}

// A step is one half of every plugin.
type step struct {
	links []link
	timer *metrics.Timer
}

type link struct {
	run   func(a *registry.Attributes) error
	timer *metrics.Timer
	// remote says that the time goes to others' servers.
	remote bool
}

// add appends a plugin. One without a name is not timed on its own.
func (c *Chain) add(name string, p Plugin, m *metrics.Metrics) {
	if name == "" {
		m = nil
	}
	remote := strings.HasSuffix(name, "Webhook")
	if p.Mutate != nil {
		c.mutating.links = append(c.mutating.links, link{p.Mutate, m.Timer(metrics.Admit, name), remote})
	}
	if p.Validate != nil {
		c.validating.links = append(c.validating.links, link{p.Validate, m.Timer(metrics.Validate, name), remote})
	}
}

// Mutate runs the mutating half of each plugin.
func (c *Chain) Mutate(a *registry.Attributes) error { return c.mutating.run(a) }

// Validate runs the validating half of each plugin.
func (c *Chain) Validate(a *registry.Attributes) error { return c.validating.run(a) }

func (s *step) run(a *registry.Attributes) (err error) {
	began, elapsed := time.Now(), time.Duration(0)
	for _, l := range s.links {
		err = l.run(a)
		took := time.Since(began) - elapsed // one reading of the clock a plugin
		elapsed += took
		l.timer.Record(a.Operation, err != nil, took)
		if l.remote && a.Notes != nil {
			a.Notes.InWebhooks.Add(int64(took))
		}
		if err != nil {
			break
		}
	}
	s.timer.Record(a.Operation, err != nil, elapsed)
	return err
}
