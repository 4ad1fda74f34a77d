package storage

import (
	"errors"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// CSINode is the kind as the releases before 1.37 have it. That of k8s.io/api has a newer status, which its JSON cannot leave out.
type CSINode struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              storagev1.CSINodeSpec `json:"spec"`
}

// DeepCopyObject implements runtime.Object.
func (n *CSINode) DeepCopyObject() runtime.Object {
	return &CSINode{n.TypeMeta, *n.ObjectMeta.DeepCopy(), *n.Spec.DeepCopy()}
}

// Marshal returns the object's protobuf.
func (n *CSINode) Marshal() ([]byte, error) {
	meta, metaErr := n.ObjectMeta.Marshal()
	spec, specErr := n.Spec.Marshal()
	return codec.AppendField(codec.AppendField(nil, 1, meta), 2, spec), errors.Join(metaErr, specErr)
}

// Unmarshal reads the object's protobuf.
func (n *CSINode) Unmarshal(data []byte) error {
	var whole storagev1.CSINode
	err := whole.Unmarshal(data)
	n.ObjectMeta, n.Spec = whole.ObjectMeta, whole.Spec
	return err
}

func csiNodes(l level.Level) *resource.Resource {
	if l.AtLeast(37) {
		return defineCSINodes(func(n *storagev1.CSINode) []storagev1.CSINodeDriver { return n.Spec.Drivers })
	}
	return defineCSINodes(func(n *CSINode) []storagev1.CSINodeDriver { return n.Spec.Drivers })
}

func defineCSINodes[T resource.Object](drivers func(T) []storagev1.CSINodeDriver) *resource.Resource {
	return resource.Define(resource.Kind[T]{
		Names:                  names("CSINode", "csinodes"),
		RequireResourceVersion: true,
		Validate:               func(f validation.Field, n T) { validateCSINode(f, n, drivers(n)) },
		ValidateUpdate:         func(f validation.Field, n, old T) { validateCSINodeUpdate(f, n, drivers(n), drivers(old)) },
		Deletion:               resource.Deletion[T]{ReturnsObject: true},
		Columns: []resource.Column[T]{
			resource.NameColumn[T](),
			resource.Number("Drivers", "Drivers indicates the number of CSI drivers registered on the node",
				func(n T) int { return len(drivers(n)) }),
			resource.AgeColumn[T](),
		},
	})
}

func validateCSINode(f validation.Field, n metav1.Object, drivers []storagev1.CSINodeDriver) {
	f.Meta(n, validation.ClusterScoped, validation.SubdomainName)
	seen := sets.New[string]()
	for i, d := range drivers {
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

func validateTopologyKeys(f validation.Field, keys []string) {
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

// validateCSINodeUpdate lets drivers come and go, but not change, unless in how many volumes they take.
func validateCSINodeUpdate(f validation.Field, n metav1.Object, drivers, old []storagev1.CSINodeDriver) {
	validateCSINode(f, n, drivers)
	validateCSINode(f, n, drivers) // kube-apiserver reports each fault twice
	countMayChange := f.Enabled("MutableCSINodeAllocatableCount")
	for _, was := range old {
		for _, d := range drivers {
			if countMayChange {
				d.Allocatable, was.Allocatable = nil, nil
			}
			if d.Name == was.Name && !validation.Equal(d, was) {
				f.Child("spec", "drivers").Invalid(validation.Internal(d), "field is immutable")
			}
		}
	}
}
