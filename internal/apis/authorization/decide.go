package authorization

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/resource"
)

// decide answers a review, which is about a resource or else about a path.
func decide(req *resource.Request, who user.Info,
	resource *authorizationv1.ResourceAttributes, path *authorizationv1.NonResourceAttributes,
) authorizationv1.SubjectAccessReviewStatus {
	var a authorizer.AttributesRecord
	if r := resource; r != nil {
		a = authorizer.AttributesRecord{
			User: who, ResourceRequest: true, Verb: r.Verb, Namespace: r.Namespace, Name: r.Name,
			APIGroup: r.Group, APIVersion: cmp.Or(r.Version, "*"), Resource: r.Resource, Subresource: r.Subresource,
		}
		a.FieldSelectorRequirements, a.FieldSelectorParsingErr = fieldRequirements(r.FieldSelector)
		a.LabelSelectorRequirements, a.LabelSelectorParsingErr = labelRequirements(r.LabelSelector)
	} else {
		a = authorizer.AttributesRecord{User: who, Verb: path.Verb, Path: path.Path}
	}
	decision, reason, err := req.Registry.Authorizer().Authorize(req.Context, a)

	var problems []string
	if err != nil {
		problems = append(problems, err.Error())
	}
	note := func(selector string, understood int, err error) {
		if err != nil && understood > 0 {
			problems = append(problems, "spec.resourceAttributes."+selector+" partially ignored due to parse error")
		} else if err != nil {
			problems = append(problems, "spec.resourceAttributes."+selector+" ignored due to parse error")
		}
	}
	note("fieldSelector", len(a.FieldSelectorRequirements), a.FieldSelectorParsingErr)
	note("labelSelector", len(a.LabelSelectorRequirements), a.LabelSelectorParsingErr)
	return authorizationv1.SubjectAccessReviewStatus{
		Allowed: decision == authorizer.DecisionAllow, Denied: decision == authorizer.DecisionDeny,
		Reason: reason, EvaluationError: strings.Join(problems, "; "),
	}
}

// fieldRequirements leaves out what it cannot read, which only widens the question. So does labelRequirements.
func fieldRequirements(selector *authorizationv1.FieldSelectorAttributes) (understood fields.Requirements, err error) {
	if selector == nil {
		return nil, nil
	}
	if selector.RawSelector != "" {
		parsed, err := fields.ParseSelector(selector.RawSelector)
		if err != nil {
			return nil, err
		}
		return parsed.Requirements(), nil
	}
	operators := map[metav1.FieldSelectorOperator]selection.Operator{
		metav1.FieldSelectorOpIn: selection.Equals, metav1.FieldSelectorOpNotIn: selection.NotEquals,
	}
	for _, r := range selector.Requirements {
		if operator, known := operators[r.Operator]; known && len(r.Values) == 1 {
			understood = append(understood, fields.Requirement{Field: r.Key, Operator: operator, Value: r.Values[0]})
		} else {
			err = fmt.Errorf("the requirement on %q is not In or NotIn with one value", r.Key)
		}
	}
	return understood, err
}

func labelRequirements(selector *authorizationv1.LabelSelectorAttributes) (understood labels.Requirements, err error) {
	if selector == nil {
		return nil, nil
	}
	if selector.RawSelector != "" {
		return labels.ParseToRequirements(selector.RawSelector)
	}
	for _, r := range selector.Requirements {
		parsed, problem := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{r}})
		err = errors.Join(err, problem)
		if problem == nil {
			one, _ := parsed.Requirements()
			understood = append(understood, one...)
		}
	}
	return understood, err
}
