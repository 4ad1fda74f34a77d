package plugins

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/apis/storage"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// defaultStorageClass gives the default class to a new claim that says nothing of its class.
func defaultStorageClass(in inputs) admission.Plugin {
	classes := client.For[*storagev1.StorageClass](in.Registry)
	return admission.Plugin{Mutate: func(a *resource.Attributes) error {
		claim, ok := a.Object.(*corev1.PersistentVolumeClaim)
		if !ok || a.Operation != resource.Creating || claim.Spec.StorageClassName != nil ||
			metav1.HasAnnotation(claim.ObjectMeta, corev1.BetaStorageClassAnnotation) {
			return nil
		}
		var err error
		claim.Spec.StorageClassName, err = newestDefault(classes, storage.IsDefaultClass)
		return err
	}}
}

// newestDefault names the class that is the default, if any. Of several it is the newest, then the first by name.
func newestDefault[T resource.Object](classes client.Client[T], isDefault func(T) bool) (*string, error) {
	all, err := classes.ListCached("")
	all = slices.DeleteFunc(all, func(class T) bool { return !isDefault(class) })
	if len(all) == 0 {
		return nil, err
	}
	newest := slices.MinFunc(all, func(a, b T) int {
		return cmp.Or(b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time), strings.Compare(a.GetName(), b.GetName()))
	})
	return ptr.To(newest.GetName()), nil
}
