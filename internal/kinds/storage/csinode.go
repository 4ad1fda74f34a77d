package storage

import (
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/check"
	"github.com/keelson/keelson/internal/kinds/volume"
	"github.com/keelson/keelson/internal/registry"
)

type csiNode = *storagev1.CSINode

func csiNodes() *registry.Resource {
	return registry.Define(registry.Kind[csiNode]{
		Names:          names("CSINode", "csinodes"),
		NeedsVersion:   true,
		Validate:       validateCSINode,
		ValidateUpdate: validateCSINodeUpdate,
		Deletion:       registry.Deletion[csiNode]{ReturnsObject: true},
		Columns: []registry.Column[csiNode]{
			registry.NameColumn[csiNode](),
			registry.Number("Drivers", "Drivers indicates the number of CSI drivers registered on the node",
				func(n csiNode) int { return len(n.Spec.Drivers) }),
			registry.AgeColumn[csiNode](),
		},
	})
}

func validateCSINode(f check.Field, n csiNode) {
	f.Meta(n, check.ClusterScoped, check.SubdomainName)
	seen := sets.New[string]()
	for i, d := range n.Spec.Drivers {
		at := f.Child("spec", "drivers").Index(i)
		volume.ValidateDriverName(at.Child("name"), d.Name)
		if id := at.Child("nodeID"); id.Present(d.NodeID) && len(d.NodeID) > 256 {
			id.Invalid(d.NodeID, "must be 256 characters or less")
		}
		if d.Allocatable != nil && d.Allocatable.Count != nil {
			at.Child("allocatable", "count").NonNegative(int64(*d.Allocatable.Count))
		}
		if seen.Has(d.Name) {
			at.Child("name").Duplicate(d.Name)
		}
		seen.Insert(d.Name)
		validateTopologyKeys(at, d.TopologyKeys)
	}
}

func validateTopologyKeys(f check.Field, keys []string) {
	seen := sets.New[string]()
	for _, key := range keys {
		f.Present(key)
		if seen.Has(key) {
			f.Duplicate(key)
		}
		seen.Insert(key)
		f.QualifiedName(key)
	}
}

// validateCSINodeUpdate lets drivers come and go, but not change.
func validateCSINodeUpdate(f check.Field, n, old csiNode) {
	validateCSINode(f, n)
	for _, was := range old.Spec.Drivers {
		for _, d := range n.Spec.Drivers {
			if d.Name == was.Name && !check.Equal(d, was) {
				f.Child("CSINodeDriver").Invalid(check.Internal(d), "field is immutable")
			}
		}
	}
}
