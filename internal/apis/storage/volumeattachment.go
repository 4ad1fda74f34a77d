package storage

import (
	"math"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type attachment = *storagev1.VolumeAttachment

func volumeAttachments() *resource.Resource {
	doc := storagev1.VolumeAttachmentSpec{}.SwaggerDoc()
	attacher := resource.Text("Attacher", doc["attacher"], func(a attachment) string { return a.Spec.Attacher })
	attacher.Definition.Format = "name"
	return resource.Define(resource.Kind[attachment]{
		Names:                  names("VolumeAttachment", "volumeattachments"),
		RequireResourceVersion: true,
		Default: func(a attachment) {
			if spec := a.Spec.Source.InlineVolumeSpec; spec != nil {
				volume.DefaultPersistentSpec(spec)
			}
		},
		PrepareCreate: func(_ *resource.Request, a attachment) { a.Status = storagev1.VolumeAttachmentStatus{} },
		PrepareUpdate: func(_ *resource.Request, a, old attachment) { a.Status = old.Status },
		Validate: func(f validation.Field, a attachment) {
			validateAttachment(f, a)
			volume.ValidateDriverName(f.Child("spec", "attacher"), a.Spec.Attacher)
			if name := a.Spec.Source.PersistentVolumeName; name != nil {
				f.Child("spec", "source", "persistentVolumeName").DNSSubdomain(*name)
			}
		},
		ValidateUpdate: validateAttachmentUpdate,
		ResetFields:    []string{"status"},
		Deletion:       resource.Deletion[attachment]{ReturnsObject: true},
		Columns: []resource.Column[attachment]{
			resource.NameColumn[attachment](),
			attacher,
			resource.Text("PV", storagev1.VolumeAttachmentSource{}.SwaggerDoc()["persistentVolumeName"],
				func(a attachment) string { return ptr.Deref(a.Spec.Source.PersistentVolumeName, "") }),
			resource.Text("Node", doc["nodeName"], func(a attachment) string { return a.Spec.NodeName }),
			resource.Flag("Attached", storagev1.VolumeAttachmentStatus{}.SwaggerDoc()["attached"],
				func(a attachment) bool { return a.Status.Attached }),
			resource.AgeColumn[attachment](),
		},
		Subresources: []resource.Subresource[attachment]{{
			Name: "status",
			Prepare: func(req *resource.Request, a, old attachment) {
				a.Spec = old.Spec
				if !req.Level().Enabled("MutableCSINodeAllocatableCount") {
					dropNewErrorCode(a.Status.AttachError, old.Status.AttachError)
					dropNewErrorCode(a.Status.DetachError, old.Status.DetachError)
				}
				metav1.ResetObjectMetaForStatus(a, old)
			},
			Validate:    validateAttachmentUpdate,
			ResetFields: []string{"metadata", "spec"},
		}},
	})
}

// dropNewErrorCode keeps a gated code only in the error that had one, and not in the other.
func dropNewErrorCode(err, old *storagev1.VolumeError) {
	if err != nil && (old == nil || old.ErrorCode == nil) {
		err.ErrorCode = nil
	}
}

func validateAttachment(f validation.Field, a attachment) {
	f.Meta(a, validation.ClusterScoped, validation.SubdomainName)
	spec := f.Child("spec")
	spec.Child("attacher").Present(a.Spec.Attacher)
	validateAttachmentSource(spec.Child("source"), a.Spec.Source)
	spec.Child("nodeName").DNSSubdomain(a.Spec.NodeName)

	status := f.Child("status")
	if mapBytes(a.Status.AttachmentMetadata) > maxMapBytes {
		status.Child("attachmentMetadata").TooLong(maxMapBytes)
	}
	validateVolumeError(status.Child("attachError"), a.Status.AttachError)
	validateVolumeError(status.Child("detachError"), a.Status.DetachError)
}

func validateAttachmentSource(f validation.Field, source storagev1.VolumeAttachmentSource) {
	const one = "must specify exactly one of inlineVolumeSpec and persistentVolumeName"
	switch inline, name := source.InlineVolumeSpec, source.PersistentVolumeName; {
	case inline == nil && name == nil:
		f.Required(one)
	case inline != nil && name != nil:
		f.Forbidden(one)
	case inline != nil:
		volume.ValidateInlineSpec(f.Child("inlineVolumeSpec"), inline)
	case *name == "":
		f.Child("persistentVolumeName").Required("must specify non empty persistentVolumeName")
	}
}

func validateVolumeError(f validation.Field, err *storagev1.VolumeError) {
	const maxMessage = 1024
	if err == nil {
		return
	}
	switch {
	case len(err.Message) <= maxMessage:
	case f.Level().AtLeast(37):
		f.Child("message").TooLong(maxMessage)
	default:
		f.Child("message").TooLong(maxMapBytes) // kube-apiserver names the wrong limit
	}
	if code := ptr.Deref(err.ErrorCode, 0); code < 0 {
		f.Child("errorCode").Invalid(code, utilvalidation.InclusiveRangeError(0, math.MaxInt32))
	}
}

func validateAttachmentUpdate(f validation.Field, a, old attachment) {
	validateAttachment(f, a)
	validateAttachment(f, a) // kube-apiserver reports each fault twice
	if !validation.Equal(a.Spec, old.Spec) {
		f.Child("spec").Invalid(validation.Internal(a.Spec), "field is immutable")
	}
}
