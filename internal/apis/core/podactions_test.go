package core_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// post sends a body to an action of smallPod.
func post(t *testing.T, reg *registry.Registry, action string, body resource.Object) error {
	req := &resource.Request{
		Context: t.Context(), Registry: reg, Verb: resource.Create, Namespace: "default", Name: "p", Notes: &resource.Notes{},
		Resource: reg.Version(corev1.SchemeGroupVersion).Resource("pods").Sub(action),
		User:     &user.DefaultInfo{Name: "admin"},
	}
	body.SetName(req.Name)
	_, err := reg.Create(req, body)
	return err
}

func TestFrom137ABindingNamesAValidNode(t *testing.T) {
	for at, refused := range map[string]bool{"1.36": false, "1.37": true} {
		reg := ruletest.RegistryAt(t, ruletest.ParseLevel(t, at), time.Now, smallPod)
		err := post(t, reg, "binding", &corev1.Binding{Target: corev1.ObjectReference{Name: "A"}})
		if (err != nil) != refused {
			t.Errorf("at %s: %v", at, err)
		}
	}
}

func TestARefusedEvictionSaysWhy(t *testing.T) {
	const budget = `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: b}, spec: {selector: {}}}`
	failed := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, Conditions: []metav1.Condition{{
		Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, LastTransitionTime: metav1.Now(),
		Reason: policyv1.SyncFailedReason, Message: "no controller",
	}}}
	crowded := policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, DisruptedPods: map[string]metav1.Time{}}
	for i := range 2001 {
		crowded.DisruptedPods[strconv.Itoa(i)] = metav1.Now()
	}
	for _, c := range []struct {
		level  string
		status policyv1.PodDisruptionBudgetStatus
		cause  string
	}{
		{"1.34", failed, "needs 0 healthy pods"},
		{"1.35", failed, "failed sync: no controller"},
		{"1.36", crowded, ""},
		{"1.37", crowded, "too many evictions"},
	} {
		t.Run(c.level, func(t *testing.T) {
			reg := ruletest.RegistryAt(t, ruletest.ParseLevel(t, c.level), time.Now, smallPod, budget)
			_, podErr := client.For[*corev1.Pod](reg).Subresource("status").Update(t.Context(), "default", "p", func(p *corev1.Pod) error {
				p.Status.Phase = corev1.PodRunning
				return nil
			})
			budgets := client.For[*policyv1.PodDisruptionBudget](reg).Subresource("status")
			_, budgetErr := budgets.Update(t.Context(), "default", "b", func(b *policyv1.PodDisruptionBudget) error {
				b.Status = c.status
				return nil
			})
			if err := errors.Join(podErr, budgetErr); err != nil {
				t.Fatal(err)
			}
			err := post(t, reg, "eviction", &policyv1.Eviction{})
			if !apierrors.IsTooManyRequests(err) && !apierrors.IsForbidden(err) {
				t.Fatalf("the eviction gave %v", err)
			}
			cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
			if found != (c.cause != "") || !strings.Contains(cause.Message, c.cause) {
				t.Errorf("the cause is %q, want %q", cause.Message, c.cause)
			}
		})
	}
}
