package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"

	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/resource"
)

const (
	failureAnnotation  = "validation.policy.admission.k8s.io/validation_failure"
	maxAnnotationBytes = 10 << 10
	maxAuditedFailures = 50
)

// An evaluation is one write's way through the policies. All of them run, for their warnings and annotations.
type evaluation struct {
	write      *resource.Attributes
	authorizer authorizer.UnconditionalAuthorizer
	known      match.Subjects
	// denial and reason are those of the first refusal.
	denial  string
	reason  metav1.StatusReason
	audited []auditedFailure
}

type auditedFailure struct {
	Message           string                `json:"message"`
	Policy            string                `json:"policy"`
	Binding           string                `json:"binding"`
	ExpressionIndex   int                   `json:"expressionIndex"`
	ValidationActions []v1.ValidationAction `json:"validationActions"`
}

// A run is one policy with one binding and one parameter.
type run struct {
	*evaluation
	policy    *validatingPolicy
	binding   binding
	subject   *match.Subject
	namespace *corev1.Namespace
	// values collects each audit annotation's values over the policy's runs.
	values map[string][]string
	// step is nil unless the write is traced and the binding matches it.
	step *resource.Step
}

func (t *evaluation) try(p *validatingPolicy, bindings iter.Seq[binding]) (err error) {
	a, r := t.write, run{evaluation: t, policy: p}
	res, paramSource, err := p.match(a)
	if err != nil || res == nil {
		r.misconfigured("policy", err)
		return nil
	}
	if a.Namespace != "" {
		if r.namespace, err = match.NamespaceObject(a.Registry, a.Namespace); err != nil {
			return err
		}
		r.namespace = plugincel.CreateNamespaceObject(r.namespace)
	}
	r.values = map[string][]string{}
	for r.binding = range bindings {
		r.misconfigured("binding", r.bind(res, paramSource))
	}
	for key, values := range r.values {
		a.Notes.Annotate(p.name+"/"+key, strings.Join(values, ", "))
	}
	return nil
}

func (r *run) bind(res, paramSource *resource.Resource) error {
	r.step = nil
	if matched, err := r.binding.criteria.Match(r.write); matched == nil {
		return err
	}
	r.step = r.write.Trace.Begin(resource.StepValidatingPolicy, r.policy.name, r.binding.name)
	defer r.step.End(nil, nil)
	objects, err := params(r.write, paramSource, r.binding.paramRef)
	if err != nil || len(objects) == 0 {
		return err
	}
	if r.subject, err = r.known.In(r.write, res); err != nil {
		return fmt.Errorf("failed to convert object version: %w", err)
	}
	for _, param := range objects {
		if err := r.evaluate(param); err != nil {
			r.broke(0, err.Error())
		}
	}
	return nil
}

func (r *run) evaluate(param runtime.Object) error {
	ctx, program := r.write.Context, r.policy.program()
	plain := plugincel.OptionalVariableBindings{VersionedParams: param}
	authorizing := plugincel.OptionalVariableBindings{VersionedParams: param, Authorizer: r.authorizer}
	if met, err := r.subject.Meets(ctx, program.conditions, authorizing); !met {
		r.step.Skip()
		return err
	}
	results, budget, err := r.subject.Evaluate(ctx, program.validations, authorizing, r.namespace, celconfig.RuntimeCELCostBudget)
	if err != nil {
		return err
	}
	messages, _, messageErr := r.subject.Evaluate(ctx, program.messages, plain, r.namespace, budget)
	annotations, _, err := r.subject.Evaluate(ctx, program.annotations, plain, r.namespace, celconfig.RuntimeCELCostBudget)
	if err != nil {
		return err
	}
	for i, result := range results {
		rule := program.spec.Validations[i]
		switch {
		case result.Error != nil:
			r.broke(i, result.Error.Error())
		case errors.Is(messageErr, apiservercel.ErrInternal), errors.Is(messageErr, apiservercel.ErrOutOfBudget):
			r.broke(i, "failed messageExpression: "+messageErr.Error())
		case result.EvalResult.Value() != true:
			r.failed(i, ptr.Deref(rule.Reason, ""),
				cmp.Or(computedMessage(messages, i), strings.TrimSpace(rule.Message), "failed expression: "+strings.TrimSpace(rule.Expression)))
		}
	}
	for i, result := range annotations {
		r.annotate(program.spec.AuditAnnotations[i].Key, result)
	}
	return nil
}

// computedMessage returns what a messageExpression gave, if that is fit to show.
func computedMessage(messages []plugincel.EvaluationResult, i int) string {
	if i >= len(messages) || messages[i].Error != nil || messages[i].EvalResult == nil {
		return ""
	}
	text, _ := messages[i].EvalResult.Value().(string)
	text = strings.TrimSpace(text)
	if len(text) > celconfig.MaxEvaluatedMessageExpressionSizeBytes || strings.Contains(text, "\n") {
		return ""
	}
	return text
}

func (r *run) annotate(key string, result plugincel.EvaluationResult) {
	if result.Error != nil {
		if !r.policy.failsOpen {
			r.deny("", result.Error.Error())
		}
		return
	}
	value, _ := result.EvalResult.Value().(string)
	value = strings.TrimSpace(value)
	value = value[:min(len(value), maxAnnotationBytes)]
	if value != "" && !slices.Contains(r.values[key], value) {
		r.values[key] = append(r.values[key], value)
	}
}

// misconfigured refuses the write, whatever the binding's actions, unless err is nil or the policy fails open.
func (r *run) misconfigured(what string, err error) {
	if err != nil && !r.policy.failsOpen {
		r.deny("", fmt.Sprintf("failed to configure %s: %v", what, err))
	} else if err != nil {
		r.step.Excuse(err.Error())
	}
}

// broke handles an expression that could not be evaluated.
func (r *run) broke(index int, message string) {
	if !r.policy.failsOpen {
		r.failed(index, "", message)
	} else {
		r.step.Excuse(message)
	}
}

// failed takes the binding's actions.
func (r *run) failed(index int, reason metav1.StatusReason, message string) {
	actions := r.binding.actions
	for _, action := range actions {
		switch action {
		case v1.Deny:
			r.deny(reason, message)
		case v1.Warn:
			r.step.Remark("warns", message)
			r.write.Notes.Warn(fmt.Sprintf("Validation failed for ValidatingAdmissionPolicy '%s' with binding '%s': %s", r.policy.name, r.binding.name, message))
		case v1.Audit:
			r.step.Remark("tells the audit log", message)
			r.audited = append(r.audited, auditedFailure{message, r.policy.name, r.binding.name, index, actions})
		}
	}
}

func (r *run) deny(reason metav1.StatusReason, message string) {
	r.step.Refuse(message)
	if r.denial != "" {
		return
	}
	who := fmt.Sprintf("ValidatingAdmissionPolicy '%s'", r.policy.name)
	if r.binding.name != "" {
		who += fmt.Sprintf(" with binding '%s'", r.binding.name)
	}
	r.denial, r.reason = who+" denied request: "+message, cmp.Or(reason, metav1.StatusReasonInvalid)
}

// audit tells the audit log of the failures. Before 1.37 it hears only of the first.
func (t *evaluation) audit() {
	if len(t.audited) == 0 {
		return
	}
	limit := 1
	if t.write.Level().AtLeast(37) {
		limit = maxAuditedFailures
	}
	text, _ := json.Marshal(t.audited[:min(len(t.audited), limit)]) // only strings and numbers
	t.write.Notes.Annotate(failureAnnotation, string(text))
}

func (t *evaluation) verdict() error {
	if t.denial == "" {
		return nil
	}
	refusal := match.Forbidden(t.write, errors.New(t.denial))
	status := &refusal.ErrStatus
	status.Reason, status.Details.Causes = t.reason, []metav1.StatusCause{{Message: t.denial}}
	status.Code = cmp.Or(map[metav1.StatusReason]int32{
		metav1.StatusReasonForbidden:             http.StatusForbidden,
		metav1.StatusReasonUnauthorized:          http.StatusUnauthorized,
		metav1.StatusReasonRequestEntityTooLarge: http.StatusRequestEntityTooLarge,
	}[t.reason], http.StatusUnprocessableEntity)
	return refusal
}
