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
	name string
	kind resource.StepKind
	// One of run and invoke is set.
	run    func(a *resource.Attributes) error
	invoke func(a *resource.Attributes) (Reinvocation, error)
	timer  *metrics.Timer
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
		c.mutating.add(p.Name, link{kind: resource.StepMutatingPlugin, run: p.Mutate, invoke: p.MutateTwice}, metrics.Admit, m)
		c.validating.add(p.Name, link{kind: resource.StepValidatingPlugin, run: p.Validate}, metrics.Validate, m)
	}
	return c
}

func (s *step) add(name string, l link, kind string, m *metrics.Metrics) {
	if l.run == nil && l.invoke == nil {
		return
	}
	l.name, l.remote = name, strings.HasSuffix(name, "Webhook")
	if name != "" {
		l.timer = m.Timer(kind, name)
	}
	s.links = append(s.links, l)
}

// Mutate runs the mutating half of each plugin, and runs them all again if a policy or webhook asks for that.
func (c *Chain) Mutate(a *resource.Attributes) error { return c.mutating.run(a) }

// Validate runs the validating half of each plugin.
func (c *Chain) Validate(a *resource.Attributes) error { return c.validating.run(a) }

func (s *step) run(a *resource.Attributes) error {
	p := pass{write: a, began: time.Now()}
	err := p.first(s.links)
	if err == nil && p.again {
		err = p.second(s.links)
	}
	s.timer.Record(string(a.Operation), err != nil, p.elapsed)
	return err
}

// A pass is one write's way through a step.
type pass struct {
	write   *resource.Attributes
	began   time.Time
	elapsed time.Duration
	again   bool
	// reinvocations has, by the index of its link, the second round of each plugin that has one.
	reinvocations map[int]func() error
}

func (p *pass) first(links []link) error {
	for i := range links {
		l := &links[i]
		traced := p.write.Trace.Begin(l.kind, l.name, "")
		var next Reinvocation
		var err error
		if l.invoke != nil {
			next, err = l.invoke(p.write)
		} else {
			err = l.run(p.write)
		}
		p.record(l, traced, err)
		if err != nil {
			return err
		}
		if next.Run == nil {
			continue
		}
		if p.reinvocations == nil {
			p.reinvocations = map[int]func() error{}
		}
		p.reinvocations[i], p.again = next.Run, p.again || next.Needed
	}
	return nil
}

func (p *pass) second(links []link) error {
	for i := range links {
		l := &links[i]
		if l.run == nil && p.reinvocations[i] == nil {
			continue
		}
		traced := p.write.Trace.Begin(l.kind, l.name, "second round")
		var err error
		if l.run != nil {
			err = l.run(p.write)
		} else {
			err = p.reinvocations[i]()
		}
		p.record(l, traced, err)
		if err != nil {
			return err
		}
	}
	return nil
}

// record charges a link with the time since the one before, so the clock is read once for each.
func (p *pass) record(l *link, traced *resource.Step, err error) {
	if l.kind == resource.StepMutatingPlugin {
		traced.End(p.write.Object, err)
	} else {
		traced.End(nil, err)
	}
	took := time.Since(p.began) - p.elapsed
	p.elapsed += took
	l.timer.Record(string(p.write.Operation), err != nil, took)
	if l.remote && p.write.Notes != nil {
		p.write.Notes.InWebhooks.Add(int64(took))
	}
}

// A Plugin is one link of the chain. Any function may be nil.
type Plugin struct {
	Mutate func(a *resource.Attributes) error
	// MutateTwice takes the place of Mutate in a plugin whose second round depends on its first.
	MutateTwice func(a *resource.Attributes) (Reinvocation, error)
	Validate    func(a *resource.Attributes) error
}

// A Reinvocation is a plugin's part in the second round of mutation. The zero value has none.
type Reinvocation struct {
	// Needed asks for that round, since the plugin has changed what others have seen.
	Needed bool
	Run    func() error
}
