package admissionregistration

import (
	"reflect"
	"slices"

	v1 "k8s.io/api/admissionregistration/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	webhookutil "k8s.io/apiserver/pkg/util/webhook"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// hook has the fields of both kinds of webhook.
type hook = v1.MutatingWebhook

func mutatingConfigurations() *resource.Resource {
	type configuration = *v1.MutatingWebhookConfiguration
	return configurations(names("MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
		func(c configuration) []hook { return c.Webhooks },
		func(c configuration) {
			for i := range c.Webhooks {
				h := &c.Webhooks[i]
				defaultMatching(&h.MatchPolicy, &h.NamespaceSelector, &h.ObjectSelector)
				defaultCall(&h.FailurePolicy, &h.TimeoutSeconds, h.ClientConfig.Service, h.Rules)
				fill(&h.ReinvocationPolicy, v1.NeverReinvocationPolicy)
			}
		})
}

func validatingConfigurations() *resource.Resource {
	type configuration = *v1.ValidatingWebhookConfiguration
	return configurations(names("ValidatingWebhookConfiguration", "validatingwebhookconfigurations"), Widen,
		func(c configuration) {
			for i := range c.Webhooks {
				h := &c.Webhooks[i]
				defaultMatching(&h.MatchPolicy, &h.NamespaceSelector, &h.ObjectSelector)
				defaultCall(&h.FailurePolicy, &h.TimeoutSeconds, h.ClientConfig.Service, h.Rules)
			}
		})
}

func configurations[T resource.Object](names resource.Names, hooks func(T) []hook, defaults func(T)) *resource.Resource {
	validate := func(f validation.Field, c T, old []hook) {
		f.GenericMeta(c, validation.ClusterScoped, validation.SubdomainName)
		validateHooks(f.Child("webhooks"), hooks(c), old)
	}
	return resource.Define(resource.Kind[T]{
		Names:                  names,
		RequireResourceVersion: true,
		Default:                defaults,
		Generation:             func(c, old T) bool { return !reflect.DeepEqual(hooks(c), hooks(old)) },
		ValidateWithLookup:     refuseStaticName[T],
		Validate:               func(f validation.Field, c T) { validate(f, c, nil) },
		ValidateUpdate:         func(f validation.Field, c, old T) { validate(f, c, hooks(old)) },
		Columns: []resource.Column[T]{
			resource.NameColumn[T](),
			resource.Number("Webhooks", "Webhooks indicates the number of webhooks registered in this configuration",
				func(c T) int { return len(hooks(c)) }),
			resource.AgeColumn[T](),
		},
	})
}

func defaultCall(onFailure **v1.FailurePolicyType, timeout **int32, service *v1.ServiceReference, rules []v1.RuleWithOperations) {
	fill(onFailure, v1.Fail)
	fill(timeout, 10)
	if service != nil {
		fill(&service.Port, 443)
	}
	for i := range rules {
		fill(&rules[i].Scope, v1.AllScopes)
	}
}

// leniency lists what an earlier release may have stored, and an update may therefore keep.
type leniency struct{ sideEffects, versions, names, selectors bool }

func leniencyFor(old []hook) (l leniency) {
	seen := map[string]bool{}
	for _, h := range old {
		l.sideEffects = l.sideEffects || !SafeInDryRun(h.SideEffects)
		l.versions = l.versions || ReviewVersion(h.AdmissionReviewVersions) == ""
		l.selectors = l.selectors || !validSelector(h.NamespaceSelector) || !validSelector(h.ObjectSelector)
		l.names = l.names || seen[h.Name]
		seen[h.Name] = true
	}
	return l
}

func validateHooks(f validation.Field, hooks, old []hook) {
	cel := newExpressions(f, false)
	for _, h := range old {
		for _, condition := range h.MatchConditions {
			cel.keep(condition.Expression)
		}
	}
	sameConditions := slices.EqualFunc(hooks, old, func(a, b hook) bool { return slices.Equal(a.MatchConditions, b.MatchConditions) })
	lenient, seen := leniencyFor(old), map[string]bool{}
	for i, h := range hooks {
		at := f.Index(i)
		validateHook(at, h, lenient)
		if !sameConditions {
			cel.conditions(at.Child("matchConditions"), h.MatchConditions)
		}
		validateReviewVersions(at.Child("admissionReviewVersions"), h.AdmissionReviewVersions, lenient)
		if h.Name != "" && !lenient.names {
			unique(at.Child("name"), seen, h.Name)
		}
	}
}

func validateHook(f validation.Field, h hook, lenient leniency) {
	f.Add(utilvalidation.IsFullyQualifiedName(f.Child("name").Path(), h.Name)...)
	for i, rule := range h.Rules {
		validateRule(f.Child("rules").Index(i), rule)
	}
	validation.OneOf(f.Child("failurePolicy"), *h.FailurePolicy, v1.Fail, v1.Ignore)
	validation.OneOf(f.Child("matchPolicy"), *h.MatchPolicy, v1.Equivalent, v1.Exact)
	effects := f.Child("sideEffects")
	switch {
	case h.SideEffects == nil:
		effects.Required("must specify one of None, NoneOnDryRun")
	case lenient.sideEffects:
		validation.OneOf(effects, *h.SideEffects, v1.SideEffectClassNone, v1.SideEffectClassNoneOnDryRun, v1.SideEffectClassSome, v1.SideEffectClassUnknown)
	default:
		validation.OneOf(effects, *h.SideEffects, v1.SideEffectClassNone, v1.SideEffectClassNoneOnDryRun)
	}
	if seconds := *h.TimeoutSeconds; seconds < 1 || seconds > 30 {
		f.Child("timeoutSeconds").Invalid(seconds, "the timeout value must be between 1 and 30 seconds")
	}
	if !lenient.selectors {
		f.Child("namespaceSelector").LabelSelector(h.NamespaceSelector)
		f.Child("objectSelector").LabelSelector(h.ObjectSelector)
	}
	if h.ReinvocationPolicy != nil {
		validation.OneOf(f.Child("reinvocationPolicy"), *h.ReinvocationPolicy, v1.IfNeededReinvocationPolicy, v1.NeverReinvocationPolicy)
	}
	switch at, url, service := f.Child("clientConfig"), h.ClientConfig.URL, h.ClientConfig.Service; {
	case (url == nil) == (service == nil):
		at.Required("exactly one of url or service is required")
	case url != nil:
		f.Add(webhookutil.ValidateWebhookURL(at.Child("url").Path(), *url, true)...)
	default: // the reference reports a missing name as a missing namespace, and the reverse
		f.Add(webhookutil.ValidateWebhookService(at.Child("service").Path(), service.Name, service.Namespace, service.Path, *service.Port)...)
	}
}

func validateReviewVersions(f validation.Field, versions []string, lenient leniency) {
	if len(versions) == 0 {
		f.Required("must specify one of v1, v1beta1")
		return
	}
	for i, version := range versions {
		if slices.Contains(versions[:i], version) {
			f.Index(i).Invalid(version, "duplicate version")
		} else {
			f.Index(i).Format(version, utilvalidation.IsDNS1035Label)
		}
	}
	if !lenient.versions && ReviewVersion(versions) == "" {
		f.Invalid(versions, "must include at least one of v1, v1beta1")
	}
}

// Widen returns validating webhooks as mutating ones, which have the same fields and one more.
func Widen(c *v1.ValidatingWebhookConfiguration) []v1.MutatingWebhook {
	hooks := make([]v1.MutatingWebhook, len(c.Webhooks))
	for i, h := range c.Webhooks {
		hooks[i] = v1.MutatingWebhook{
			Name: h.Name, ClientConfig: h.ClientConfig, Rules: h.Rules, FailurePolicy: h.FailurePolicy, MatchPolicy: h.MatchPolicy,
			NamespaceSelector: h.NamespaceSelector, ObjectSelector: h.ObjectSelector, SideEffects: h.SideEffects,
			TimeoutSeconds: h.TimeoutSeconds, AdmissionReviewVersions: h.AdmissionReviewVersions, MatchConditions: h.MatchConditions,
		}
	}
	return hooks
}

// SafeInDryRun reports whether a webhook with such side effects may be told of a dry run.
func SafeInDryRun(effects *v1.SideEffectClass) bool {
	return effects != nil && (*effects == v1.SideEffectClassNone || *effects == v1.SideEffectClassNoneOnDryRun)
}

// ReviewVersion returns the first of a webhook's versions that the server speaks, or "".
func ReviewVersion(accepted []string) string {
	for _, version := range accepted {
		if version == "v1" || version == "v1beta1" {
			return version
		}
	}
	return ""
}
