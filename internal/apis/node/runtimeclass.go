// Package node holds the kinds of node.k8s.io.
package node

import (
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type runtimeClass = *nodev1.RuntimeClass

// Resources returns the group's resources.
func Resources() []*resource.Resource {
	return []*resource.Resource{resource.Define(resource.Kind[runtimeClass]{
		Names:                  resource.Names{GroupVersion: nodev1.SchemeGroupVersion, Kind: "RuntimeClass", Plural: "runtimeclasses"},
		CreateOnUpdate:         true,
		RequireResourceVersion: true,
		Validate:               validateRuntimeClass,
		ValidateUpdate: func(f validation.Field, c, old runtimeClass) {
			validateRuntimeClass(f, c)
			f.MetaUpdate(c, old)
			f.Child("handler").Immutable(c.Handler, old.Handler)
		},
		Warn: warnRuntimeClass,
		Columns: []resource.Column[runtimeClass]{
			resource.NameColumn[runtimeClass](),
			resource.Text("Handler", "", func(c runtimeClass) string { return c.Handler }),
			resource.AgeColumn[runtimeClass](),
		},
	})}
}

func validateRuntimeClass(f validation.Field, c runtimeClass) {
	f.GenericMeta(c, validation.ClusterScoped, validation.SubdomainName)
	f.Child("handler").DNSLabel(c.Handler)
	if c.Overhead != nil {
		podspec.ValidateOverhead(f.Child("overhead"), c.Overhead.PodFixed)
	}
	if c.Scheduling == nil {
		return
	}
	f.Child("scheduling", "nodeSelector").Labels(c.Scheduling.NodeSelector)
	tolerations := f.Child("scheduling", "tolerations")
	tolerations.Child("tolerations").Tolerations(c.Scheduling.Tolerations)
	seen := map[corev1.Toleration]bool{}
	for i, toleration := range c.Scheduling.Tolerations {
		key := toleration
		key.TolerationSeconds = nil
		if seen[key] {
			tolerations.Index(i).Duplicate(validation.Internal(toleration))
		}
		seen[key] = true
	}
}

func warnRuntimeClass(c, _ runtimeClass) []string {
	if c.Scheduling == nil {
		return nil
	}
	var warnings []string
	for key := range c.Scheduling.NodeSelector {
		if advice := podspec.DeprecatedNodeLabel(key); advice != "" {
			warnings = append(warnings, field.NewPath("scheduling", "nodeSelector").String()+": "+advice)
		}
	}
	return warnings
}
