package rbac

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Restore gives the bootstrap roles and bindings back the rules and subjects that they have lost.
// It keeps what has been added, and leaves alone any whose autoupdate annotation is "false".
func Restore(ctx context.Context, reg resource.Registry) error {
	var errs []error
	for _, wanted := range Bootstrap(reg.Level()) {
		var err error
		switch w := wanted.(type) {
		case *rbacv1.ClusterRole:
			err = restore(ctx, reg, w, func(r *rbacv1.ClusterRole) bool {
				r.Rules, r.AggregationRule = withRules(r.Rules, w.Rules), withSelectors(r.AggregationRule, w.AggregationRule)
				return true
			})
		case *rbacv1.Role:
			err = restore(ctx, reg, w, func(r *rbacv1.Role) bool {
				r.Rules = withRules(r.Rules, w.Rules)
				return true
			})
		case *rbacv1.ClusterRoleBinding:
			err = restore(ctx, reg, w, func(b *rbacv1.ClusterRoleBinding) bool {
				b.Subjects = union(b.Subjects, w.Subjects)
				return b.RoleRef == w.RoleRef
			})
		case *rbacv1.RoleBinding:
			err = restore(ctx, reg, w, func(b *rbacv1.RoleBinding) bool {
				b.Subjects = union(b.Subjects, w.Subjects)
				return b.RoleRef == w.RoleRef
			})
		}
		if err != nil && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("%s: %w", wanted.GetName(), err))
		}
	}
	return errors.Join(errs...)
}

// restore updates the stored object with mend, or replaces it if mend says that it is past mending.
func restore[T resource.Object](ctx context.Context, reg resource.Registry, wanted T, mend func(T) bool) error {
	client, namespace, name := client.For[T](reg), wanted.GetNamespace(), wanted.GetName()
	stored, err := client.Get(ctx, namespace, name)
	if err != nil || stored.GetAnnotations()[rbacv1.AutoUpdateAnnotationKey] == "false" {
		return err
	}
	mendAll := func(obj T) bool {
		obj.SetLabels(withKeys(obj.GetLabels(), wanted.GetLabels()))
		obj.SetAnnotations(withKeys(obj.GetAnnotations(), wanted.GetAnnotations()))
		return mend(obj)
	}
	switch mended := stored.DeepCopyObject().(T); {
	case !mendAll(mended):
		if err = client.Delete(ctx, namespace, name, *metav1.NewPreconditionDeleteOptions(string(stored.GetUID()))); err == nil {
			_, err = client.Create(ctx, wanted)
		}
	case !validation.Equal(mended, stored):
		_, err = client.Update(ctx, namespace, name, func(obj T) error {
			mendAll(obj)
			return nil
		})
	}
	return err
}

func withKeys(present, wanted map[string]string) map[string]string {
	merged := maps.Clone(wanted)
	maps.Copy(merged, present)
	return merged
}

func withRules(present, wanted []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	if validation.Equal(present, wanted) {
		return present
	}
	_, missing := rbacvalidation.Covers(present, wanted)
	return append(present, missing...)
}

func withSelectors(present, wanted *rbacv1.AggregationRule) *rbacv1.AggregationRule {
	if present == nil || wanted == nil {
		return wanted
	}
	return &rbacv1.AggregationRule{ClusterRoleSelectors: union(present.ClusterRoleSelectors, wanted.ClusterRoleSelectors)}
}

func union[T any](present, wanted []T) []T {
	for _, item := range wanted {
		if !slices.ContainsFunc(present, func(other T) bool { return validation.Equal(item, other) }) {
			present = append(present, item)
		}
	}
	return present
}
