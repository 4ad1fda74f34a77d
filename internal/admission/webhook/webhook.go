// Package webhook asks mutating and validating admission webhooks about writes.
package webhook

import (
	"cmp"
	"log/slog"
	"slices"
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

type dispatcher struct {
	Config
	hooks *registry.View[[]*hook]
}

func newDispatcher[T resource.Object](config Config, mutating bool, hooksOf func(T) []v1.MutatingWebhook) dispatcher {
	client := client.For[T](config.Registry)
	return dispatcher{config, registry.NewView(config.Registry, func() (hooks []*hook, err error) {
		configurations, err := client.ListCached("")
		slices.SortFunc(configurations, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
		for _, c := range configurations {
			for _, spec := range hooksOf(c) {
				if len(spec.Rules) > 0 {
					hooks = append(hooks, compile(c.GetName(), spec, mutating))
				}
			}
		}
		return hooks, err
	}, client.Resource())}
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
