package policy

import (
	"errors"
	"fmt"
	"sync"

	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/admission/manifests"
	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/apis/shared/expr"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type mutatingPolicy = policy[mutatingProgram]

// A mutatingProgram is a policy's expressions.
type mutatingProgram struct {
	compiler    *expr.Compiler
	conditions  plugincel.ConditionEvaluator
	patchers    []patcher
	reinvocable bool
}

// Mutating returns the function that applies every bound policy to a write. files may be nil.
func Mutating(reg *registry.Registry, auth authorizer.UnconditionalAuthorizer, files *manifests.Dir,
) func(*resource.Attributes) (admission.Reinvocation, error) {
	policies := newSource(reg, files, newMutatingPolicy, newMutatingBinding)
	return func(a *resource.Attributes) (admission.Reinvocation, error) {
		if a.Operation == resource.Deleting {
			return admission.Reinvocation{}, nil
		}
		candidates, err := policies.candidates(a)
		if err != nil || len(candidates) == 0 {
			return admission.Reinvocation{}, err
		}
		m := &mutation{write: a, authorizer: auth, candidates: candidates}
		return m.run()
	}
}

func newMutatingPolicy(l level.Level, stored *v1.MutatingAdmissionPolicy) *mutatingPolicy {
	spec := &stored.Spec
	return &mutatingPolicy{
		name: stored.Name, uid: stored.UID, generation: stored.Generation,
		criteria: criteriaOf(spec.MatchConstraints), paramKind: spec.ParamKind, failsOpen: ptr.Deref(spec.FailurePolicy, v1.Fail) == v1.Ignore,
		program: sync.OnceValue(func() *mutatingProgram { return compileMutating(l, *spec) }),
	}
}

func compileMutating(l level.Level, spec v1.MutatingAdmissionPolicySpec) *mutatingProgram {
	compiler := newCompiler(l, spec.ParamKind, spec.Variables)
	compiler.AllowVariables() // now, since writes share the compiler and must not change it
	program := &mutatingProgram{
		compiler: compiler, conditions: compiler.Conditions(spec.MatchConditions),
		reinvocable: spec.ReinvocationPolicy == v1.IfNeededReinvocationPolicy,
	}
	for _, m := range spec.Mutations {
		if m.PatchType == v1.PatchTypeJSONPatch {
			program.patchers = append(program.patchers, jsonPatcher(compiler.StoredPatch(expr.JSONPatch(ptr.Deref(m.JSONPatch, v1.JSONPatch{}).Expression))))
			continue
		}
		source := ptr.Deref(m.ApplyConfiguration, v1.ApplyConfiguration{}).Expression
		program.patchers = append(program.patchers, applyPatcher(compiler.StoredPatch(expr.ApplyConfiguration(source))))
	}
	return program
}

// A mutation is one write's way through the mutating policies.
//
// As in kube-apiserver, each round first finds its invocations, so selectors see the object as it was when the
// round began, and only match conditions see what earlier policies did. A failure does not stop the others.
type mutation struct {
	write      *resource.Attributes
	authorizer authorizer.UnconditionalAuthorizer
	candidates []candidate[mutatingProgram]
	known      match.Subjects

	reinvoking bool
	// patched says that some patch was applied, whether or not it changed anything.
	patched bool
	// reinvocable has the invocations of the first round that want a second look.
	reinvocable map[invocationKey]bool
	// failures are those that no failure policy excuses. reason is that of the first.
	failures []metav1.StatusCause
	reason   metav1.StatusReason
}

// An invocation is one policy with one binding and one parameter.
type invocation struct {
	policy  *mutatingPolicy
	binding string
	// resource is the write's, in the version that the policy matched.
	resource *resource.Resource
	param    runtime.Object
	// step is set while a traced write is with the invocation.
	step *resource.Step
}

type invocationKey struct{ policy, binding, param string }

func (m *mutation) run() (admission.Reinvocation, error) {
	a := m.write
	if a.Object == nil { // a connection, which has options and no second round
		return admission.Reinvocation{}, m.round()
	}
	managed := a.Object.GetManagedFields()
	if err := m.round(); err != nil {
		return admission.Reinvocation{}, err
	}
	var left runtime.Object
	if !m.patched && len(m.reinvocable) > 0 {
		left = a.Object.DeepCopyObject()
	}
	return admission.Reinvocation{Needed: m.patched, Run: func() error {
		if left != nil && validation.Equal(left, a.Object) {
			m.reinvocable = nil
		}
		m.reinvoking, m.known = true, nil
		if err := m.round(); err != nil {
			return err
		}
		match.RepairManagedFields(a, managed)
		return nil
	}}, nil
}

func (m *mutation) round() error {
	var invocations []invocation
	for _, c := range m.candidates {
		invocations = append(invocations, m.invocationsOf(c)...)
	}
	var namespace *corev1.Namespace
	if len(invocations) > 0 && m.write.Namespace != "" {
		var err error
		namespace, err = match.NamespaceObject(m.write.Registry, m.write.Namespace)
		if err != nil {
			return err
		}
	}
	for _, call := range invocations {
		call.step = m.write.Trace.Begin(resource.StepMutatingPolicy, call.policy.name, call.binding)
		err := m.invoke(call, namespace)
		call.step.End(m.write.Object, err)
		if err != nil {
			return err
		}
	}
	return m.verdict()
}

func (m *mutation) invocationsOf(c candidate[mutatingProgram]) []invocation {
	res, paramSource, err := c.policy.match(m.write)
	if err != nil {
		m.fail(invocation{policy: c.policy}, "", fmt.Errorf("failed to configure policy: %w", err))
	}
	if err != nil || res == nil {
		return nil
	}
	var invocations []invocation
	for b := range c.bindings {
		call := invocation{policy: c.policy, binding: b.name, resource: res}
		var objects []runtime.Object
		matched, err := b.criteria.Match(m.write)
		if matched != nil {
			objects, err = params(m.write, paramSource, b.paramRef)
		}
		if err != nil {
			m.fail(call, "", fmt.Errorf("failed to configure binding: %w", err))
		}
		for _, call.param = range objects {
			invocations = append(invocations, call)
		}
	}
	return invocations
}

// invoke returns only those errors that end the write at once, whatever the failure policy.
func (m *mutation) invoke(call invocation, namespace *corev1.Namespace) error {
	program := call.policy.program()
	variables := plugincel.OptionalVariableBindings{VersionedParams: call.param, Authorizer: m.authorizer}
	subject, err := m.known.In(m.write, call.resource)
	if err != nil {
		m.fail(invocation{policy: call.policy}, "", fmt.Errorf("failed to configure policy: %w", err))
		return nil
	}
	met, err := subject.Meets(m.write.Context, program.conditions, variables)
	if err != nil {
		m.fail(call, metav1.StatusReasonInvalid, err)
	}
	key := invocationKey{call.policy.name, call.binding, paramName(call.param)}
	if !met || subject.Object == nil || m.reinvoking && !m.reinvocable[key] {
		call.step.Skip()
		return nil
	}
	in := patchInput{ctx: program.compiler.WithVariables(m.write.Context), variables: variables, namespace: namespace}
	for _, patch := range program.patchers {
		err := m.apply(patch, call.resource, in)
		if refusal, final := errors.AsType[*apierrors.StatusError](err); final {
			return refusal
		}
		if err != nil {
			m.fail(call, metav1.StatusReasonInvalid, err)
		}
	}
	if program.reinvocable {
		if m.reinvocable == nil {
			m.reinvocable = map[invocationKey]bool{}
		}
		m.reinvocable[key] = true
	}
	return nil
}

func (m *mutation) apply(patch patcher, res *resource.Resource, in patchInput) error {
	subject, err := m.known.In(m.write, res)
	if err != nil {
		return apierrors.NewInternalError(err)
	}
	patched, err := patch(subject, in)
	if err != nil {
		return err
	}
	m.patched = true
	if patched == nil {
		return nil
	}
	m.known = nil
	if err := subject.Adopt(m.write, patched); err != nil {
		return apierrors.NewInternalError(fmt.Errorf("failed to convert object: %w", err))
	}
	return nil
}

func (m *mutation) fail(call invocation, reason metav1.StatusReason, err error) {
	if call.policy.failsOpen {
		call.step.Excuse(err.Error())
		return
	}
	call.step.Refuse(err.Error())
	who := fmt.Sprintf("policy %q", call.policy.name)
	if call.binding != "" {
		who = fmt.Sprintf("policy '%s' with binding '%s'", call.policy.name, call.binding)
	}
	if len(m.failures) == 0 {
		m.reason = reason
	}
	m.failures = append(m.failures, metav1.StatusCause{Message: who + " denied request: " + err.Error()})
}

// verdict has the code 403 whatever its reason is, as kube-apiserver's does.
func (m *mutation) verdict() error {
	if len(m.failures) == 0 {
		return nil
	}
	refusal := match.Forbidden(m.write, errors.New("admission request denied by policy"))
	status := &refusal.ErrStatus
	status.Message, status.Details.Causes = m.failures[0].Message, m.failures
	if m.reason != "" {
		status.Reason = m.reason
	}
	return refusal
}
