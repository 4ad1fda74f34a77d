package match

import (
	"cmp"
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

// A Subject is a write in the version that a rule matched. It is not safe for concurrent use.
type Subject struct {
	Level    level.Level
	Resource *resource.Resource
	// Object is the options, when connecting. Either object may be nil.
	Object, Old runtime.Object
	// Request describes the write, without its objects.
	Request *admissionv1.AdmissionRequest

	versioned *admission.VersionedAttributes
}

// NewSubject converts a write to a resource's version.
func NewSubject(a *resource.Attributes, res *resource.Resource) (*Subject, error) {
	s := &Subject{Level: a.Level(), Resource: res}
	var err error
	if s.Object, err = convert(a, a.Object, res); err != nil {
		return nil, err
	}
	if s.Old, err = convert(a, a.Old, res); err != nil {
		return nil, err
	}
	options := a.Options
	if a.Operation == resource.Connecting && options != nil {
		s.Object, options = options.DeepCopyObject(), nil
		s.Object.GetObjectKind().SetGroupVersionKind(res.Body)
	}
	record := admission.NewAttributesRecord(s.Object, s.Old, a.Resource.Body, Namespace(a), Name(a),
		a.Resource.GroupVersion.WithResource(a.Resource.Plural), a.Resource.Subresource, admission.Operation(a.Operation), options, a.DryRun, a.User)
	s.versioned = &admission.VersionedAttributes{
		Attributes: record, VersionedKind: res.Body,
		VersionedObject: admission.NewLazyObject(s.Object), VersionedOldObject: admission.NewLazyObject(s.Old),
	}
	s.Request = plugincel.CreateAdmissionRequest(record,
		metav1.GroupVersionResource(res.GroupVersion.WithResource(res.Plural)), metav1.GroupVersionKind(res.Body))
	return s, nil
}

func convert(a *resource.Attributes, obj resource.Object, res *resource.Resource) (runtime.Object, error) {
	if obj == nil {
		return nil, nil
	}
	if obj.GetObjectKind().GroupVersionKind() != a.Resource.Body {
		obj = obj.DeepCopyObject().(resource.Object)
		obj.GetObjectKind().SetGroupVersionKind(a.Resource.Body)
	}
	return a.Resource.Convert(a.Context, obj, res.Body.GroupVersion())
}

// Subjects keeps a write's versions, while nothing changes it.
type Subjects []*Subject

// In returns the write in a resource's version.
func (known *Subjects) In(a *resource.Attributes, res *resource.Resource) (*Subject, error) {
	for _, s := range *known {
		if s.Resource == res {
			return s, nil
		}
	}
	s, err := NewSubject(a, res)
	if err == nil {
		*known = append(*known, s)
	}
	return s, err
}

// Evaluate runs expressions on the write, and returns what is left of the budget. namespace may be nil.
func (s *Subject) Evaluate(ctx context.Context, expressions plugincel.ConditionEvaluator, with plugincel.OptionalVariableBindings,
	namespace *corev1.Namespace, budget int64,
) ([]plugincel.EvaluationResult, int64, error) {
	return expressions.ForInput(ctx, s.versioned, s.Request, with, namespace, budget)
}

// Versioned returns the write as the CEL library takes it.
func (s *Subject) Versioned() *admission.VersionedAttributes { return s.versioned }

// Meets reports whether all match conditions hold. One that is false outweighs another's error. conditions may be nil.
func (s *Subject) Meets(ctx context.Context, conditions plugincel.ConditionEvaluator, with plugincel.OptionalVariableBindings) (bool, error) {
	if conditions == nil {
		return true, nil
	}
	results, _, err := s.Evaluate(ctx, conditions, with, nil, celconfig.RuntimeCELCostBudgetMatchConditions)
	errs := []error{err}
	for _, result := range results {
		if result.Error == nil && result.EvalResult.Value() == false {
			return false, nil
		}
		errs = append(errs, result.Error)
	}
	if err := utilerrors.NewAggregate(errs); err != nil {
		return false, err
	}
	return true, nil
}

// Forbidden returns a plugin's refusal, naming the object as well as it can.
func Forbidden(a *resource.Attributes, cause error) *apierrors.StatusError {
	name := Name(a)
	if name == "" && a.Object != nil {
		name = cmp.Or(a.Object.GetName(), a.Object.GetGenerateName())
	}
	return apierrors.NewForbidden(a.Resource.GroupResource(), cmp.Or(name, "Unknown"), cause)
}
