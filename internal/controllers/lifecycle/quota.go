package lifecycle

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/check"
	"github.com/keelson/keelson/internal/quota"
)

// quotaStatus puts each quota in force, and keeps what it says is used true.
func quotaStatus(config Config) controller {
	namespaces, quotas := client[*corev1.Namespace](config), client[*corev1.ResourceQuota](config)
	return func(ctx context.Context, r *round) error {
		var errs []error
		for _, namespace := range r.namespaces(namespaces) {
			all, err := quotas.PeekAll(namespace)
			if errs = append(errs, err); len(all) == 0 {
				continue
			}
			// Admission charges a quota before the object is stored. Once those
			// writes have ended, a count has all that these versions were charged for,
			// and any later charge makes the update conflict.
			config.Registry.AwaitWrites()
			for _, q := range all {
				used, err := quota.Used(ctx, config.Registry, q)
				if status := (corev1.ResourceQuotaStatus{Hard: q.Spec.Hard, Used: used}); err == nil && !check.Equal(status, q.Status) {
					_, err = quotas.Facet("status").Update(ctx, namespace, q.Name, func(latest *corev1.ResourceQuota) error {
						latest.ResourceVersion, latest.Status = q.ResourceVersion, *status.DeepCopy()
						return nil
					})
				}
				errs = append(errs, raced(err))
			}
		}
		return errors.Join(errs...)
	}
}
