package storage

import (
	storagev1 "k8s.io/api/storage/v1"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type attributesClass = *storagev1.VolumeAttributesClass

func volumeAttributesClasses(l level.Level) *resource.Resource {
	stored := storagev1.SchemeGroupVersion
	if !l.AtLeast(36) {
		stored.Version = "v1beta1"
	}
	return resource.Define(resource.Kind[attributesClass]{
		Names:    names("VolumeAttributesClass", "volumeattributesclasses", "vac"),
		Storage:  resource.Storage{Version: stored},
		Validate: validateAttributesClass,
		ValidateUpdate: func(f validation.Field, c, old attributesClass) {
			f.StrictMetaUpdate(c, old)
			validateAttributesClass(f, c)
			validateAttributesClass(f, c) // kube-apiserver reports each fault twice
			frozen(f, "driverName", c.DriverName, old.DriverName)
			frozen(f, "parameters", c.Parameters, old.Parameters)
		},
		Deletion: resource.Deletion[attributesClass]{ReturnsObject: true},
		Columns: []resource.Column[attributesClass]{
			resource.NameColumn[attributesClass](),
			resource.Text("DriverName", "Name of the CSI driver This field is immutable.",
				func(c attributesClass) string { return c.DriverName }),
			resource.AgeColumn[attributesClass](),
		},
	})
}

func validateAttributesClass(f validation.Field, c attributesClass) {
	f.Meta(c, validation.ClusterScoped, validation.SubdomainName)
	validateProvisioner(f.Child("driverName"), c.DriverName)
	validateParameters(f.Child("parameters"), c.Parameters)
	if len(c.Parameters) == 0 {
		f.Child("parameters").Required("must contain at least one key/value pair")
	}
}
