package storage

import (
	"errors"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// CSINode is the kind as 1.34 has it. That of k8s.io/api has a newer status, which its JSON cannot leave out.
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

type csiNode = *CSINode

func csiNodes() *resource.Resource {
	return resource.Define(resource.Kind[csiNode]{
		Names:                  names("CSINode", "csinodes"),
		RequireResourceVersion: true,
		Validate:               validateCSINode,
		ValidateUpdate:         validateCSINodeUpdate,
		Deletion:               resource.Deletion[csiNode]{ReturnsObject: true},
		Columns: []resource.Column[csiNode]{
			resource.NameColumn[csiNode](),
			resource.Number("Drivers", "Drivers indicates the number of CSI drivers registered on the node",
				func(n csiNode) int { return len(n.Spec.Drivers) }),
			resource.AgeColumn[csiNode](),
		},
	})
}

func validateCSINode(f validation.Field, n csiNode) {
	f.Meta(n, validation.ClusterScoped, validation.SubdomainName)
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

// validateCSINodeUpdate lets drivers come and go, but not change.
func validateCSINodeUpdate(f validation.Field, n, old csiNode) {
	validateCSINode(f, n)
	validateCSINode(f, n) // kube-apiserver reports each fault twice
	for _, was := range old.Spec.Drivers {
		for _, d := range n.Spec.Drivers {
			if d.Name == was.Name && !validation.Equal(d, was) {
				f.Child("spec", "drivers").Invalid(validation.Internal(d), "field is immutable")
			}
		}
	}
}
