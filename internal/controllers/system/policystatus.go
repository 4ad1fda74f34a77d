package system

import (
	"context"

	v1 "k8s.io/api/admissionregistration/v1"

	"github.com/keelson/keelson/internal/admission/policy"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
)

// RegisterPolicyStatus adds the controller that type-checks each generation of each ValidatingAdmissionPolicy.
func RegisterPolicyStatus(m *workqueue.Manager) {
	client := client.For[*v1.ValidatingAdmissionPolicy](m.Registry).
		WithFieldManager("validatingadmissionpolicy-status").As("validatingadmissionpolicy-status-controller")
	queue := m.NewQueue("policy-status", func(ctx context.Context, key workqueue.Key) error {
		stored, err := client.GetCached("", key.Name)
		if err != nil || stored == nil || stored.Status.ObservedGeneration >= stored.Generation {
			return err
		}
		_, err = client.Subresource("status").Edit(ctx, "", key.Name, func(p *v1.ValidatingAdmissionPolicy) error {
			warnings, err := policy.TypeCheck(m.Registry, p.Spec)
			p.Status.ObservedGeneration, p.Status.TypeChecking = p.Generation, &v1.TypeChecking{ExpressionWarnings: warnings}
			return err
		})
		return err
	})
	m.Watch(client.Resource(), func(key workqueue.Key, _ registry.Change) { queue.Add(key) })
}
