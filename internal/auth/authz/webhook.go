package authz

import (
	"context"
	"errors"
	"log/slog"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	authorizationv1beta1 "k8s.io/api/authorization/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	authorizationcel "k8s.io/apiserver/pkg/authorization/cel"

	"github.com/keelson/keelson/internal/apis/shared/users"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/observability/metrics"
)

// A remote leaves decisions to a webhook.
type remote struct {
	Webhook
	name      string
	log       *slog.Logger
	metrics   *metrics.Metrics
	reviewer  *egress.Reviewer
	cache     egress.ResponseCache[authorizationv1.SubjectAccessReviewStatus]
	timeout   time.Duration
	onFailure authorizer.Decision
	// conditions, if there are any, choose the requests that the webhook is asked about.
	conditions *authorizationcel.CELMatcher
}

func (c *Chain) newRemote(name string, config Webhook) (*remote, error) {
	reviewer, err := config.connect(c.dial)
	return &remote{
		Webhook: config, reviewer: reviewer, cache: egress.NewResponseCache[authorizationv1.SubjectAccessReviewStatus](),
		timeout: 30 * time.Second, onFailure: authorizer.DecisionNoOpinion, name: name, log: c.log, metrics: c.metrics,
	}, err
}

func (r *remote) Authorize(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	review := &authorizationv1.SubjectAccessReview{Spec: question(a)}
	if r.conditions != nil {
		if matches, err := r.conditions.Eval(ctx, review); err != nil {
			return r.onFailure, "", err
		} else if !matches {
			return authorizer.DecisionNoOpinion, "", nil
		}
	}
	status, err := r.ask(ctx, review)
	switch {
	case err != nil:
		return r.onFailure, "", err
	case status.Denied && status.Allowed:
		return authorizer.DecisionDeny, status.Reason, errors.New("webhook subject access review returned both allowed and denied response")
	case status.Denied:
		return authorizer.DecisionDeny, status.Reason, nil
	case status.Allowed:
		return authorizer.DecisionAllow, status.Reason, nil
	}
	return authorizer.DecisionNoOpinion, status.Reason, nil
}

func (r *remote) ask(ctx context.Context, review *authorizationv1.SubjectAccessReview) (status authorizationv1.SubjectAccessReviewStatus, err error) {
	key, err := json.Marshal(review.Spec)
	if err != nil {
		return status, err
	}
	call := func(ctx context.Context) (authorizationv1.SubjectAccessReviewStatus, time.Duration, error) {
		var response authorizationv1.SubjectAccessReview // a status is the same in both versions
		began := time.Now()
		err := r.reviewer.Review(ctx, inVersion(review, r.Version), &response, r.timeout)
		r.report(err, time.Since(began))
		if response.Status.Allowed {
			return response.Status, r.AllowedTTL, err
		}
		return response.Status, r.RefusedTTL, err
	}
	if r.AllowedTTL > 0 {
		return r.cache.GetOrShare(ctx, string(key), call)
	}
	// The operator wants no request let in on a review that began before it.
	return r.cache.GetOrLoad(string(key), func() (authorizationv1.SubjectAccessReviewStatus, time.Duration, error) { return call(ctx) })
}

// report counts a call, and logs its failure unless the client had left.
func (r *remote) report(err error, took time.Duration) {
	result := "error"
	switch {
	case err == nil:
		result = "success"
	case errors.Is(err, context.Canceled):
		result = "canceled"
	case errors.Is(err, context.DeadlineExceeded):
		result = "timeout"
	}
	r.metrics.ReviewedAccess(r.name, result, r.onFailure == authorizer.DecisionNoOpinion, took)
	if err != nil && result != "canceled" {
		r.log.Error("an authorization webhook failed", "name", r.name, "error", err)
	}
}

func (*remote) list(user.Info, string) listing { return unlistable("webhook") }

func inVersion(review *authorizationv1.SubjectAccessReview, version string) runtime.Object {
	review.TypeMeta = metav1.TypeMeta{APIVersion: authorizationv1.GroupName + "/" + version, Kind: "SubjectAccessReview"}
	if version == "v1" {
		return review
	}
	spec := review.Spec
	return &authorizationv1beta1.SubjectAccessReview{TypeMeta: review.TypeMeta, Spec: authorizationv1beta1.SubjectAccessReviewSpec{
		User: spec.User, UID: spec.UID, Groups: spec.Groups, Extra: users.ConvertExtra[authorizationv1beta1.ExtraValue](spec.Extra),
		ResourceAttributes:    (*authorizationv1beta1.ResourceAttributes)(spec.ResourceAttributes),
		NonResourceAttributes: (*authorizationv1beta1.NonResourceAttributes)(spec.NonResourceAttributes),
	}}
}

func question(a authorizer.Attributes) authorizationv1.SubjectAccessReviewSpec {
	who := a.GetUser()
	spec := authorizationv1.SubjectAccessReviewSpec{
		User: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups(), Extra: users.ConvertExtra[authorizationv1.ExtraValue](who.GetExtra()),
	}
	if !a.IsResourceRequest() {
		spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Path: a.GetPath(), Verb: a.GetVerb()}
		return spec
	}
	spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Namespace: a.GetNamespace(), Verb: a.GetVerb(), Group: a.GetAPIGroup(), Version: a.GetAPIVersion(),
		Resource: a.GetResource(), Subresource: a.GetSubresource(), Name: a.GetName(),
		FieldSelector: fieldSelector(a), LabelSelector: labelSelector(a),
	}
	return spec
}

// fieldSelector leaves out what cannot be read or said, which only widens the question. So does labelSelector.
func fieldSelector(a authorizer.Attributes) *authorizationv1.FieldSelectorAttributes {
	var said []metav1.FieldSelectorRequirement
	requirements, _ := a.GetFieldSelector()
	for _, r := range requirements {
		if operator := operatorName(r.Operator); operator != "" {
			said = append(said, metav1.FieldSelectorRequirement{Key: r.Field, Operator: metav1.FieldSelectorOperator(operator), Values: []string{r.Value}})
		}
	}
	if said == nil {
		return nil
	}
	return &authorizationv1.FieldSelectorAttributes{Requirements: said}
}

func labelSelector(a authorizer.Attributes) *authorizationv1.LabelSelectorAttributes {
	var said []metav1.LabelSelectorRequirement
	requirements, _ := a.GetLabelSelector()
	for _, r := range requirements {
		if operator := operatorName(r.Operator()); operator != "" {
			said = append(said, metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: r.ValuesUnsorted()})
		}
	}
	if said == nil {
		return nil
	}
	return &authorizationv1.LabelSelectorAttributes{Requirements: said}
}

func operatorName(operator selection.Operator) metav1.LabelSelectorOperator {
	switch operator {
	case selection.Equals, selection.DoubleEquals, selection.In:
		return metav1.LabelSelectorOpIn
	case selection.NotEquals, selection.NotIn:
		return metav1.LabelSelectorOpNotIn
	case selection.Exists:
		return metav1.LabelSelectorOpExists
	case selection.DoesNotExist:
		return metav1.LabelSelectorOpDoesNotExist
	}
	return ""
}
