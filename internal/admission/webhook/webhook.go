// Package webhook asks mutating and validating admission webhooks about writes.
package webhook

import (
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"sync"

	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/apis/shared/expr"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// Config is what either kind of dispatcher needs.
type Config struct {
	Registry   *registry.Registry
	Authorizer authorizer.UnconditionalAuthorizer
	Caller     *egress.Caller
	Log        *slog.Logger
	Metrics    *metrics.Metrics
}

// A hook is a compiled webhook of either kind.
type hook struct {
	v1.MutatingWebhook
	configuration string
	mutating      bool
	criteria      *match.Criteria
	conditions    func() plugincel.ConditionEvaluator
	endpoint      egress.Endpoint
}

// A configuration is the hooks of one webhook configuration that have any rules.
type configuration struct {
	name  string
	hooks []*hook
}

// key sorts the hooks of all configurations in the order in which they are called.
func (c *configuration) key(i int) string { return fmt.Sprintf("%s %06d", c.name, i) }

// A hookSet is the webhooks of one kind at one revision.
type hookSet struct {
	match.Index[*hook]
	// positions numbers all hooks, as the keys of audit annotations do.
	positions func() map[*hook]int
}

type dispatcher struct {
	Config
	view *registry.View[*hookSet]
}

func newDispatcher[T resource.Object](config Config, mutating bool, hooksOf func(T) []v1.MutatingWebhook) dispatcher {
	configurations := client.For[T](config.Registry)
	derive := client.Compiling(configurations, func(stored T) *configuration {
		c := &configuration{name: stored.GetName()}
		for _, spec := range hooksOf(stored) {
			if len(spec.Rules) > 0 {
				c.hooks = append(c.hooks, compile(c.name, spec, mutating))
			}
		}
		return c
	})
	byResource, byName := match.NewIndex[*hook](), registry.NewIndex[string, *configuration](strings.Compare)
	apply := func(before, after *configuration) {
		if before != nil {
			byName.Delete(before.name, "")
			for i, h := range before.hooks {
				byResource.Delete(h.criteria, before.key(i))
			}
		}
		if after != nil {
			byName.Set(after.name, "", after)
			for i, h := range after.hooks {
				byResource.Set(h.criteria, after.key(i), h)
			}
		}
	}
	snapshot := func() *hookSet {
		all := byName.Snapshot().All()
		return &hookSet{byResource.Snapshot(), sync.OnceValue(func() map[*hook]int { return number(all) })}
	}
	return dispatcher{config, registry.NewView(config.Registry, snapshot, registry.Follow(configurations.Resource(), derive, apply))}
}

func number(configurations iter.Seq[*configuration]) map[*hook]int {
	positions := map[*hook]int{}
	for c := range configurations {
		for _, h := range c.hooks {
			positions[h] = len(positions)
		}
	}
	return positions
}

// candidates returns the hooks that may apply to a write, in order, and the set that they are from.
func (d dispatcher) candidates(a *resource.Attributes) ([]*hook, *hookSet, error) {
	if match.Exempt(a) {
		return nil, nil, nil
	}
	all, err := d.view.Get()
	return all.Candidates(a), all, err
}

func compile(configuration string, spec v1.MutatingWebhook, mutating bool) *hook {
	resources := v1.MatchResources{NamespaceSelector: spec.NamespaceSelector, ObjectSelector: spec.ObjectSelector, MatchPolicy: spec.MatchPolicy}
	for _, rule := range spec.Rules {
		resources.ResourceRules = append(resources.ResourceRules, v1.NamedRuleWithOperations{RuleWithOperations: rule})
	}
	h := &hook{
		MutatingWebhook: spec, configuration: configuration, mutating: mutating, criteria: match.New(resources),
		conditions: sync.OnceValue(func() plugincel.ConditionEvaluator { return new(expr.Compiler).Conditions(spec.MatchConditions) }),
		endpoint:   egress.Endpoint{URL: ptr.Deref(spec.ClientConfig.URL, ""), CABundle: string(spec.ClientConfig.CABundle)},
	}
	if s := spec.ClientConfig.Service; s != nil {
		h.endpoint.Service = egress.Service{Namespace: s.Namespace, Name: s.Name, Path: ptr.Deref(s.Path, ""), Port: ptr.Deref(s.Port, 443)}
	}
	return h
}

func (h *hook) failsOpen() bool { return ptr.Deref(h.FailurePolicy, v1.Fail) == v1.Ignore }

// subject returns the write as the hook wants to see it, or nil if it does not.
func (d dispatcher) subject(h *hook, a *resource.Attributes, known *match.Subjects) (*match.Subject, error) {
	res, err := h.criteria.Match(a)
	if res == nil {
		return nil, err
	}
	s, err := known.In(a, res)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	met, err := s.Meets(a.Context, h.conditions(), plugincel.OptionalVariableBindings{Authorizer: d.Authorizer})
	switch {
	case err != nil && !h.failsOpen():
		return nil, apierrors.NewForbidden(a.Resource.GroupResource(), match.Name(a), err)
	case !met:
		return nil, nil
	}
	return s, nil
}
