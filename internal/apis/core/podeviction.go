package core

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/apps/poddisruptionbudget"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

type budget = *policyv1.PodDisruptionBudget

// maxDisruptedPods bounds the evictions that a budget's controller has yet to confirm.
const maxDisruptedPods = 2000

// errPodChanged means that an eviction must be decided again.
var errPodChanged = errors.New("the pod changed during its eviction")

func podEviction() *resource.Resource {
	return resource.Action[*policyv1.Eviction]{
		OlderVersion: "v1beta1",
		Prepare:      prepareEviction,
		Do: func(req *resource.Request, e *policyv1.Eviction) (runtime.Object, error) {
			options := ptr.Deref(e.DeleteOptions, metav1.DeleteOptions{})
			// A missing pod or an exhausted budget is reported before bad options are, and a dry run finds those.
			invalid := validateDeleteOptions(&options)
			within := *req
			within.DryRun = req.DryRun || len(options.DryRun) > 0 || invalid != nil
			for req.Context.Err() == nil {
				if err := evict(&within, options); !errors.Is(err, errPodChanged) {
					return created(), cmp.Or(err, invalid)
				}
			}
			return nil, req.Context.Err()
		},
	}.Subresource("eviction", policyv1.SchemeGroupVersion.WithKind("Eviction"))
}

func prepareEviction(req *resource.Request, e *policyv1.Eviction) error {
	if err := namesMatch(req, "Eviction", e.Name); err != nil {
		return err
	}
	options := ptr.Deref(e.DeleteOptions, metav1.DeleteOptions{})
	if ptr.Deref(options.IgnoreStoreReadErrorWithClusterBreakingPotential, false) {
		path := field.NewPath("deleteOptions", "ignoreStoreReadErrorWithClusterBreakingPotential")
		return apierrors.NewInvalid(req.Resource.Body.GroupKind(), req.Name, field.ErrorList{
			field.Invalid(path, true, "can not be set for pod eviction, try after removing the option"),
		})
	}
	all := []string{metav1.DryRunAll}
	if req.DryRun && len(options.DryRun) > 0 && !slices.Equal(options.DryRun, all) {
		return fmt.Errorf("Non-matching dry-run options in request and content: %v and %v", all, options.DryRun) //nolint:staticcheck // kube-apiserver's words
	}
	return nil
}

func validateDeleteOptions(options *metav1.DeleteOptions) error {
	if errs := metavalidation.ValidateDeleteOptions(options); len(errs) > 0 {
		return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "DeleteOptions"}, "", errs)
	}
	return nil
}

func evict(req *resource.Request, options metav1.DeleteOptions) error {
	pods := client.For[pod](req.Registry).Within(req)
	p, err := pods.Get(req.Context, req.Namespace, req.Name)
	if err != nil {
		return err
	}
	// An eviction that is free because of the pod's state holds only while that state does.
	free := p.Status.Phase == corev1.PodPending
	if !free && !podFinished(p) && p.DeletionTimestamp == nil {
		if free, err = chargeBudget(req, p); err != nil {
			return err
		}
	}
	wanted := ptr.Deref(options.Preconditions, metav1.Preconditions{})
	marked, err := pods.Overwrite(req.Context, req.Namespace, req.Name, func(now pod) error {
		if err := meetsPreconditions(now, wanted); err != nil {
			return err
		}
		if free && now.ResourceVersion != p.ResourceVersion {
			return errPodChanged
		}
		setPodCondition(req, now, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "EvictionByEvictionAPI", Message: "Eviction API: evicting",
		})
		return nil
	})
	if err != nil {
		return err
	}
	options.Preconditions = &metav1.Preconditions{UID: &marked.UID}
	pinned := !req.DryRun && (free || wanted.ResourceVersion != nil)
	if pinned {
		options.Preconditions.ResourceVersion = &marked.ResourceVersion
	}
	err = pods.Delete(req.Context, req.Namespace, req.Name, options)
	if free && wanted.ResourceVersion == nil && apierrors.IsConflict(err) {
		return errPodChanged
	}
	return err
}

func meetsPreconditions(p pod, wanted metav1.Preconditions) error {
	stale := func(what, wanted, actual, fate string) error {
		return apierrors.NewConflict(schema.GroupResource{Resource: "Pod"}, p.Name, fmt.Errorf(
			"the %s in the precondition (%s) does not match the %[1]s in record (%[3]s). The object might have been %s", what, wanted, actual, fate))
	}
	if wanted.UID != nil && *wanted.UID != p.UID {
		return stale("UID", string(*wanted.UID), string(p.UID), "deleted and then recreated")
	}
	if wanted.ResourceVersion != nil && *wanted.ResourceVersion != p.ResourceVersion {
		return stale("ResourceVersion", *wanted.ResourceVersion, p.ResourceVersion, "modified")
	}
	return nil
}

// chargeBudget takes one disruption from the budget that covers a pod, unless the pod is unready and may go free.
func chargeBudget(req *resource.Request, p pod) (free bool, err error) {
	client := client.For[budget](req.Registry)
	budgets, err := budgetsCovering(req, p)
	if err != nil || len(budgets) == 0 {
		return false, err
	}
	if len(budgets) > 1 {
		return false, &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusInternalServerError,
			Message: "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
		}}
	}
	b := budgets[0]
	healthy := b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
	if !podConditionHolds(p, corev1.PodReady) && (healthy || ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow) {
		return true, nil
	}
	_, err = client.Subresource("status").DryRun(req.DryRun).Update(req.Context, b.Namespace, b.Name, func(b budget) error { return spend(req, b, p.Name) })
	return false, err
}

// A budgetSelector is all that is kept of a budget between evictions.
type budgetSelector struct{ labels.Selector }

func selectorOfBudget(b budget) budgetSelector {
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil {
		return budgetSelector{labels.Nothing()}
	}
	return budgetSelector{selector}
}

// budgetsCovering returns the budgets that select a pod, and decodes no others.
func budgetsCovering(req *resource.Request, p pod) ([]budget, error) {
	budgets := client.For[budget](req.Registry)
	var covering []budget
	for _, entry := range budgets.Entries(p.Namespace, nil) {
		selector, err := client.Derive(budgets, entry, selectorOfBudget)
		if err != nil {
			return nil, err
		}
		if !selector.Matches(labels.Set(p.Labels)) {
			continue
		}
		b, err := budgets.Decode(req.Context, entry)
		if err != nil {
			return nil, err
		}
		covering = append(covering, b)
	}
	return covering, nil
}

func spend(req *resource.Request, b budget, podName string) error {
	exhausted := func(retryAfter int, why string) error {
		err := apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", retryAfter)
		err.ErrStatus.Details.Causes = budgetCause(b, why)
		return err
	}
	forbidden := func(why string) error {
		err := apierrors.NewForbidden(policyv1.Resource("poddisruptionbudget"), b.Name, errors.New(why))
		if req.Level().AtLeast(37) {
			err.ErrStatus.Details.Causes = budgetCause(b, "does not allow evicting pods currently: "+why)
		}
		return err
	}
	s := &b.Status
	failure := syncFailure(b)
	switch {
	case s.ObservedGeneration < b.Generation:
		return exhausted(10, "is still being processed by the server.")
	case s.DisruptionsAllowed < 0:
		return forbidden("pdb disruptions allowed is negative")
	case len(s.DisruptedPods) > maxDisruptedPods:
		return forbidden("DisruptedPods map too big - too many evictions not confirmed by PDB controller")
	case s.DisruptionsAllowed == 0 && failure != nil && req.Level().AtLeast(35):
		return exhausted(0, "does not allow evicting pods currently because it failed sync: "+failure.Message)
	case s.DisruptionsAllowed == 0:
		return exhausted(0, fmt.Sprintf("needs %d healthy pods and has %d currently", s.DesiredHealthy, s.CurrentHealthy))
	}
	s.DisruptionsAllowed--
	if s.DisruptionsAllowed == 0 {
		poddisruptionbudget.UpdateDisruptionAllowedCondition(b)
	}
	if s.DisruptedPods == nil {
		s.DisruptedPods = map[string]metav1.Time{}
	}
	s.DisruptedPods[podName] = metav1.NewTime(req.Registry.Now())
	return nil
}

func budgetCause(b budget, why string) []metav1.StatusCause {
	return []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: "The disruption budget " + b.Name + " " + why}}
}

// syncFailure returns the condition of a budget that allows nothing because its controller could not count the pods.
func syncFailure(b budget) *metav1.Condition {
	condition := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
	if condition == nil || condition.Status != metav1.ConditionFalse || condition.Reason != policyv1.SyncFailedReason {
		return nil
	}
	return condition
}
