package controllers

import (
	"context"
	"log/slog"
	"time"

	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/admission/policies"
	"github.com/keelson/keelson/internal/registry"
)

// PolicyStatus type-checks each generation of each ValidatingAdmissionPolicy, until ctx ends.
func PolicyStatus(ctx context.Context, g *registry.Registry, log *slog.Logger) {
	client := registry.For[*v1.ValidatingAdmissionPolicy](g).Managing("validatingadmissionpolicy-status")
	for ctx.Err() == nil {
		revision, patience := g.Store().Revision(), time.Duration(0)
		if err := typeCheckPolicies(ctx, g, client); err != nil && ctx.Err() == nil {
			log.Error("cannot record the type checks of admission policies", "err", err)
			patience = 5 * time.Second
		}
		g.AwaitChange(ctx, revision, patience, client.Resource())
	}
}

func typeCheckPolicies(ctx context.Context, g *registry.Registry, client registry.Client[*v1.ValidatingAdmissionPolicy]) error {
	all, failure := client.PeekAll("")
	for _, stored := range all {
		if stored.Status.ObservedGeneration >= stored.Generation {
			continue
		}
		_, err := client.Facet("status").Update(ctx, "", stored.Name, func(p *v1.ValidatingAdmissionPolicy) error {
			warnings, err := policies.TypeCheck(g, p.Spec)
			p.Status.ObservedGeneration, p.Status.TypeChecking = p.Generation, &v1.TypeChecking{ExpressionWarnings: warnings}
			return err
		})
		if err != nil && !apierrors.IsNotFound(err) {
			failure = err
		}
	}
	return failure
}
