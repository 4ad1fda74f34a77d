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

	"github.com/keelson/keelson/internal/admission/manifests"
	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/apis/shared/expr"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/level"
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
	// Credentials may be nil.
	Credentials *egress.Credentials
	Log         *slog.Logger
	Metrics     *metrics.Metrics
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

// A hookIndex is the working state from which hookSets are made.
type hookIndex struct {
	byResource match.Index[*hook]
	byName     registry.Index[string, *configuration]
}

func newHookIndex() hookIndex {
	return hookIndex{match.NewIndex[*hook](), registry.NewIndex[string, *configuration](strings.Compare)}
}

func (x hookIndex) apply(before, after *configuration) {
	if before != nil {
		x.byName.Delete(before.name, "")
		for i, h := range before.hooks {
			x.byResource.Delete(h.criteria, before.key(i))
		}
	}
	if after != nil {
		x.byName.Set(after.name, "", after)
		for i, h := range after.hooks {
			x.byResource.Set(h.criteria, after.key(i), h)
		}
	}
}

func (x hookIndex) snapshot() *hookSet {
	all := x.byName.Snapshot().All()
	return &hookSet{x.byResource.Snapshot(), sync.OnceValue(func() map[*hook]int { return number(all) })}
}

type dispatcher struct {
	Config
	view *registry.View[*hookSet]
	// fromFiles returns nil if there is no directory.
	fromFiles    func() *hookSet
	skipsReviews bool
}

func newDispatcher[T resource.Object](config Config, files *manifests.Dir, mutating bool, hooksOf func(T) []v1.MutatingWebhook) dispatcher {
	l := config.Registry.Level()
	compileAll := func(stored T) *configuration {
		c := &configuration{name: stored.GetName()}
		for _, spec := range hooksOf(stored) {
			if len(spec.Rules) > 0 {
				compiled := compile(l, c.name, spec, mutating)
				compiled.endpoint.Credentials = config.Credentials
				c.hooks = append(c.hooks, compiled)
			}
		}
		return c
	}
	configurations, index := client.For[T](config.Registry), newHookIndex()
	source := registry.Follow(configurations.Resource(), client.Compiling(configurations, compileAll), index.apply)
	return dispatcher{
		Config:       config,
		view:         registry.NewView(config.Registry, index.snapshot, source),
		skipsReviews: l.Enabled("ExcludeAdmissionWebhookVirtualResources"),
		fromFiles: manifests.Derive(files, func(objects []resource.Object) *hookSet {
			index := newHookIndex()
			for _, obj := range objects {
				index.apply(nil, compileAll(obj.(T)))
			}
			return index.snapshot()
		}),
	}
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

// candidates returns the hooks that may apply to a write, in order, and a function that gives each its place among all hooks.
// Those from files come first, and are the only ones that see the configuration of admission.
func (d dispatcher) candidates(a *resource.Attributes) (hooks []*hook, position func(*hook) int, err error) {
	if d.skipsReviews && match.IsReview(a) {
		return nil, nil, nil
	}
	static := d.fromFiles()
	if static != nil {
		hooks = static.Candidates(a)
	}
	var stored *hookSet
	if !match.Exempt(a) {
		stored, err = d.view.Get()
		hooks = append(hooks, stored.Candidates(a)...)
	}
	if len(hooks) == 0 {
		return nil, nil, err
	}
	return hooks, positionsIn(static, stored), err
}

// positionsIn numbers the hooks of two sets, one after the other. Either set may be nil.
func positionsIn(first, second *hookSet) func(*hook) int {
	return func(h *hook) int {
		var earlier map[*hook]int
		if first != nil {
			earlier = first.positions()
		}
		if position, found := earlier[h]; found {
			return position
		}
		return len(earlier) + second.positions()[h]
	}
}

func compile(l level.Level, configuration string, spec v1.MutatingWebhook, mutating bool) *hook {
	resources := v1.MatchResources{NamespaceSelector: spec.NamespaceSelector, ObjectSelector: spec.ObjectSelector, MatchPolicy: spec.MatchPolicy}
	for _, rule := range spec.Rules {
		resources.ResourceRules = append(resources.ResourceRules, v1.NamedRuleWithOperations{RuleWithOperations: rule})
	}
	h := &hook{
		MutatingWebhook: spec, configuration: configuration, mutating: mutating, criteria: match.New(resources),
		conditions: sync.OnceValue(func() plugincel.ConditionEvaluator {
			return (&expr.Compiler{Level: l}).Conditions(spec.MatchConditions)
		}),
		endpoint: egress.Endpoint{URL: ptr.Deref(spec.ClientConfig.URL, ""), CABundle: string(spec.ClientConfig.CABundle)},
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
