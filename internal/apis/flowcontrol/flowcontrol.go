// Package flowcontrol holds the kinds of flowcontrol.apiserver.k8s.io, and the configuration that every server starts with.
package flowcontrol

import (
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Resources returns the group's resources.
func Resources() []*resource.Resource { return []*resource.Resource{flowSchemas(), priorityLevels()} }

func names(kind, plural string) resource.Names {
	return resource.Names{GroupVersion: flowcontrolv1.SchemeGroupVersion, Kind: kind, Plural: plural}
}

// keepMeta undoes a status update's changes to the metadata, but for its record of who owns what.
func keepMeta(meta *metav1.ObjectMeta, old metav1.ObjectMeta) {
	old.ManagedFields = meta.ManagedFields
	*meta = old
}

func validateConditions[C any](f validation.Field, conditions []C, typeOf func(C) string) {
	seen := map[string]bool{}
	for i, condition := range conditions {
		at, name := f.Child("status", "conditions").Index(i).Child("type"), typeOf(condition)
		if seen[name] {
			at.Duplicate(name)
		}
		seen[name] = true
		at.Present(name)
	}
}
