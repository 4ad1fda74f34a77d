package plugins

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/apis/storage"
	"github.com/keelson/keelson/internal/resource"
)

// defaultStorageClass gives the default class to a new claim that says nothing of its class.
func defaultStorageClass(in inputs) admission.Plugin {
	fallback := defaultClassView(in.Registry, storage.IsDefaultClass, newestFirst)
	return admission.Plugin{Mutate: func(a *resource.Attributes) error {
		claim, ok := a.Object.(*corev1.PersistentVolumeClaim)
		if !ok || a.Operation != resource.Creating || claim.Spec.StorageClassName != nil ||
			metav1.HasAnnotation(claim.ObjectMeta, corev1.BetaStorageClassAnnotation) {
			return nil
		}
		class, err := fallback.Get()
		if class != nil {
			claim.Spec.StorageClassName = new(class.Name)
		}
		return err
	}}
}
