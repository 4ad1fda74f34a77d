package lifecycle

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// ensurePerNamespace calls ensure for each live namespace whose object of a resource and name may be missing or changed.
func ensurePerNamespace(m *workqueue.Manager, controller string, r *resource.Resource, name string, ensure func(ctx context.Context, namespace string) error) {
	namespaces := client.For[*corev1.Namespace](m.Registry)
	queue := m.NewQueue(controller, func(ctx context.Context, key workqueue.Key) error {
		entry := namespaces.Entry("", key.Namespace)
		if entry == nil || deleting(entry) {
			return nil
		}
		err := ensure(ctx, key.Namespace)
		if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil
		}
		return err
	})
	m.Watch(namespaces.Resource(), func(key workqueue.Key, _ registry.Change) {
		queue.Add(workqueue.Key{Namespace: key.Name})
	})
	m.Watch(r, func(key workqueue.Key, _ registry.Change) {
		if key.Name == name {
			queue.Add(workqueue.Key{Namespace: key.Namespace})
		}
	})
}

func registerServiceAccounts(m *workqueue.Manager) {
	const name = "default"
	accounts := clientAs[*corev1.ServiceAccount](m, "service-account-controller")
	ensurePerNamespace(m, "service-account", accounts.Resource(), name, func(ctx context.Context, namespace string) error {
		if accounts.Entry(namespace, name) != nil {
			return nil
		}
		_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
		return err
	})
}

func registerRootCA(m *workqueue.Manager, rootCA func() []byte) {
	const name, descriptionKey = "kube-root-ca.crt", "kubernetes.io/description"
	configMaps := clientAs[*corev1.ConfigMap](m, "root-ca-cert-publisher")
	data := func() map[string]string { return map[string]string{"ca.crt": string(rootCA())} }
	fill := func(c *corev1.ConfigMap) {
		c.Data = data()
		metav1.SetMetaDataAnnotation(&c.ObjectMeta, descriptionKey, "Contains a CA bundle that can be used to verify the kube-apiserver "+
			"when using internal endpoints such as the internal service IP or kubernetes.default.svc. "+
			"No other usage is guaranteed across distributions of Kubernetes clusters.")
	}
	ensurePerNamespace(m, "root-ca", configMaps.Resource(), name, func(ctx context.Context, namespace string) error {
		found, err := configMaps.Get(ctx, namespace, name)
		switch {
		case apierrors.IsNotFound(err):
			fresh := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
			fill(fresh)
			_, err = configMaps.Create(ctx, fresh)
			return err
		case err != nil:
			return err
		case maps.Equal(found.Data, data()) && found.Annotations[descriptionKey] != "":
			return nil
		}
		return edit(ctx, configMaps, &found.ObjectMeta, fill)
	})
}
