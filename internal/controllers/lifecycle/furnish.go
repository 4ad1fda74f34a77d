package lifecycle

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/registry"
)

// furnishing returns a controller that calls ensure for each live namespace that may lack its object of the kind T.
func furnishing[T registry.Object](config Config, ensure func(ctx context.Context, objects registry.Client[T], namespace string) error) controller {
	namespaces, objects := client[*corev1.Namespace](config), client[T](config)
	return func(ctx context.Context, r *round) error {
		if !r.touches(namespaces.Resource(), objects.Resource()) {
			return nil
		}
		var errs []error
		for _, name := range r.namespaces(namespaces) {
			if entry := namespaces.Entry("", name); entry != nil && !deleting(entry) {
				if err := raced(ensure(ctx, objects, name)); !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
					errs = append(errs, err)
				}
			}
		}
		return errors.Join(errs...)
	}
}

func defaultServiceAccounts(config Config) controller {
	return furnishing(config, func(ctx context.Context, accounts registry.Client[*corev1.ServiceAccount], namespace string) (err error) {
		if accounts.Entry(namespace, "default") == nil {
			_, err = accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}})
		}
		return err
	})
}

func rootCAs(config Config) controller {
	const name, descriptionKey = "kube-root-ca.crt", "kubernetes.io/description"
	data := map[string]string{"ca.crt": string(config.RootCA)}
	fill := func(c *corev1.ConfigMap) error {
		c.Data = data
		metav1.SetMetaDataAnnotation(&c.ObjectMeta, descriptionKey, "Contains a CA bundle that can be used to verify the kube-apiserver "+
			"when using internal endpoints such as the internal service IP or kubernetes.default.svc. "+
			"No other usage is guaranteed across distributions of Kubernetes clusters.")
		return nil
	}
	return furnishing(config, func(ctx context.Context, configMaps registry.Client[*corev1.ConfigMap], namespace string) error {
		found, err := configMaps.Peek(namespace, name)
		switch {
		case err != nil:
		case found == nil:
			fresh := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
			if err = fill(fresh); err == nil {
				_, err = configMaps.Create(ctx, fresh)
			}
		case !maps.Equal(found.Data, data) || found.Annotations[descriptionKey] == "":
			_, err = configMaps.Update(ctx, namespace, name, fill)
		}
		return err
	})
}
