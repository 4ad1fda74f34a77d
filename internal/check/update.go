package check

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// StrictMetaUpdate is MetaUpdate with the stricter rule for finalizers that Meta has.
func (f Field) StrictMetaUpdate(obj, old metav1.Object) {
	f.MetaUpdate(obj, old)
	for i, finalizer := range obj.GetFinalizers() {
		f.Child("metadata", "finalizers").Index(i).StandardFinalizer(finalizer)
	}
}
