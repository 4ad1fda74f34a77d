package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

// atLevel is a registry that knows only its level.
type atLevel struct {
	resource.Registry
	level level.Level
}

func (r atLevel) Level() level.Level { return r.level }

// outcome holds the creation of the Node "n" to one policy, and returns the reason, error, warnings and annotations.
func outcome(t *testing.T, l level.Level, spec string, action v1.ValidationAction) string {
	t.Helper()
	stored := &v1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
	if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &stored.Spec); err != nil {
		t.Fatal(err)
	}
	bound := &v1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "b"}}
	bound.Spec.ValidationActions = []v1.ValidationAction{action}

	nodes := resource.Define(resource.Kind[*corev1.Node]{Names: resource.Names{GroupVersion: corev1.SchemeGroupVersion, Kind: "Node", Plural: "nodes"}})
	req := &resource.Request{Context: t.Context(), Registry: atLevel{level: l}, Resource: nodes, Name: "n", User: &user.DefaultInfo{}, Notes: &resource.Notes{}}
	run := evaluation{write: &resource.Attributes{Request: req, Operation: resource.Creating, Object: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}}}
	if err := run.try(newValidatingPolicy(l, stored), slices.Values([]binding{*newValidatingBinding(bound)})); err != nil {
		t.Fatal(err)
	}
	run.audit()
	err := run.verdict()
	return fmt.Sprintf("%s %v %v %v", apierrors.ReasonForError(err), err, req.Notes.Warnings(), req.Notes.Annotations())
}

func TestAuditedFailuresShareOneAnnotation(t *testing.T) {
	spec := "validations: [" + strings.Repeat(`{expression: "false"},`, 60) + "]"
	for release, want := range map[level.Release]int{36: 1, 37: 50} {
		if got := strings.Count(outcome(t, level.At(release), spec, v1.Audit), "expressionIndex"); got != want {
			t.Errorf("%s: the annotation has %d failures, want %d", release, got, want)
		}
	}
}

func TestStoredExpressionsRunAtEveryLevel(t *testing.T) {
	if got := outcome(t, level.At(34), `validations: [{expression: "[2, 1].sort() == [1, 2]"}]`, v1.Deny); !strings.Contains(got, "<nil>") {
		t.Errorf("got %s", got)
	}
}

func TestPolicyOutcomes(t *testing.T) {
	const admitted, fails, breaks = "<nil> [] map[]", `validations: [{expression: "false"}]`, `validations: [{expression: "object.absent == 1"}]`
	for name, c := range map[string]struct {
		spec   string
		action v1.ValidationAction
		want   string
	}{
		"a true expression admits":            {`validations: [{expression: "object.metadata.name == 'n'"}]`, v1.Deny, admitted},
		"a false one denies":                  {fails, v1.Deny, "denied request: failed expression: false"},
		"the reason defaults to Invalid":      {fails, v1.Deny, "Invalid nodes"},
		"a rule may give another":             {`validations: [{expression: "false", reason: Forbidden}]`, v1.Deny, "Forbidden nodes"},
		"the first denial is reported":        {`validations: [{expression: "false", message: a}, {expression: "false", message: b}]`, v1.Deny, "request: a []"},
		"a computed message comes first":      {`validations: [{expression: "false", message: a, messageExpression: "'b'"}]`, v1.Deny, "request: b []"},
		"unless it fails":                     {`validations: [{expression: "false", message: a, messageExpression: "string(object.absent)"}]`, v1.Deny, "request: a []"},
		"Warn admits with a warning":          {fails, v1.Warn, "<nil> [Validation failed for ValidatingAdmissionPolicy 'p' with binding 'b'"},
		"Audit admits with an annotation":     {fails, v1.Audit, "<nil> [] map[" + failureAnnotation},
		"an error denies":                     {breaks, v1.Deny, "no such key: absent"},
		"Ignore excuses an error":             {breaks + ", failurePolicy: Ignore", v1.Deny, admitted},
		"Ignore excuses no false expression":  {fails + ", failurePolicy: Ignore", v1.Deny, "denied request"},
		"a false condition skips the policy":  {fails + `, matchConditions: [{name: a, expression: "false"}]`, v1.Deny, admitted},
		"it outweighs another's error":        {fails + `, matchConditions: [{name: a, expression: "object.absent == 1"}, {name: b, expression: "false"}]`, v1.Deny, admitted},
		"variables are in scope":              {`variables: [{name: v, expression: "1"}], validations: [{expression: "variables.v == 1"}]`, v1.Deny, admitted},
		"annotations carry the policy's name": {`auditAnnotations: [{key: k, valueExpression: "'v'"}]`, v1.Deny, "<nil> [] map[p/k:v]"},
	} {
		if got := outcome(t, level.Level{}, c.spec, c.action); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}
