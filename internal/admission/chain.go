// Package admission runs the plugins that may change or refuse a write. Package plugins has them, in their order.
package admission

import (
	"strings"
	"time"

	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/resource"
)

// A Chain runs plugins in kube-apiserver's order. It implements resource.Admission.
type Chain struct {
	mutating, validating step
}

// A step is one half of every plugin.
type step struct {
	links []link
	timer *metrics.Timer
}

type link struct {
	run   func(a *resource.Attributes) error
	timer *metrics.Timer
	// remote says that the time goes to others' servers.
	remote bool
}

// A Named is a plugin and its name. One without a name is not timed on its own.
type Named struct {
	Name string
	Plugin
}

// NewChain returns a chain of plugins, in their order. m may be nil.
func NewChain(plugins []Named, m *metrics.Metrics) *Chain {
	c := &Chain{mutating: step{timer: m.Timer(metrics.Admit, "")}, validating: step{timer: m.Timer(metrics.Validate, "")}}
	for _, p := range plugins {
		c.mutating.add(p.Name, p.Mutate, metrics.Admit, m)
		c.validating.add(p.Name, p.Validate, metrics.Validate, m)
	}
	return c
}

func (s *step) add(name string, run func(a *resource.Attributes) error, kind string, m *metrics.Metrics) {
	if run == nil {
		return
	}
	l := link{run: run, remote: strings.HasSuffix(name, "Webhook")}
	if name != "" {
		l.timer = m.Timer(kind, name)
	}
	s.links = append(s.links, l)
}

// Mutating returns a function that runs the mutating half of some plugins again, as reinvocation does.
func Mutating(plugins []Named, m *metrics.Metrics) func(a *resource.Attributes) error {
	s := &step{}
	for _, p := range plugins {
		s.add(p.Name, p.Mutate, metrics.Admit, m)
	}
	return s.run
}

// Mutate runs the mutating half of each plugin.
func (c *Chain) Mutate(a *resource.Attributes) error { return c.mutating.run(a) }

// Validate runs the validating half of each plugin.
func (c *Chain) Validate(a *resource.Attributes) error { return c.validating.run(a) }

func (s *step) run(a *resource.Attributes) (err error) {
	began, elapsed := time.Now(), time.Duration(0)
	for _, l := range s.links {
		err = l.run(a)
		took := time.Since(began) - elapsed // one reading of the clock a plugin
		elapsed += took
		l.timer.Record(string(a.Operation), err != nil, took)
		if l.remote && a.Notes != nil {
			a.Notes.InWebhooks.Add(int64(took))
		}
		if err != nil {
			break
		}
	}
	s.timer.Record(string(a.Operation), err != nil, elapsed)
	return err
}

// A Plugin is one link of the chain. Either function may be nil.
type Plugin struct {
	Mutate   func(a *resource.Attributes) error
	Validate func(a *resource.Attributes) error
}
