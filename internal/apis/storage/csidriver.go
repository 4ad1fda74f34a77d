package storage

import (
	"cmp"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type driver = *storagev1.CSIDriver

func csiDrivers(l level.Level) *resource.Resource {
	doc := storagev1.CSIDriverSpec{}.SwaggerDoc()
	flag := func(name, field string, value func(driver) *bool) resource.Column[driver] {
		return resource.Flag(name, doc[field], func(d driver) bool { return ptr.Deref(value(d), false) })
	}
	return resource.Define(resource.Kind[driver]{
		Names:                  names("CSIDriver", "csidrivers"),
		RequireResourceVersion: true,
		Default:                func(d driver) { defaultDriver(l, d) },
		// A driver counts generations, but begins at 0.
		PrepareUpdate: func(_ *resource.Request, d, old driver) {
			if !validation.Equal(d.Spec, old.Spec) {
				d.Generation = old.Generation + 1
			}
		},
		Validate: func(f validation.Field, d driver) {
			f.Meta(d, validation.ClusterScoped, validation.SubdomainName)
			validateDriverSpec(f.Child("spec"), &d.Spec)
		},
		ValidateUpdate: func(f validation.Field, d, old driver) {
			f.StrictMetaUpdate(d, old)
			spec := f.Child("spec")
			validateDriverSpec(spec, &d.Spec)
			spec.Child("attachedRequired").Immutable(d.Spec.AttachRequired, old.Spec.AttachRequired)
			spec.Child("volumeLifecycleModes").Immutable(d.Spec.VolumeLifecycleModes, old.Spec.VolumeLifecycleModes)
		},
		Deletion: resource.Deletion[driver]{ReturnsObject: true},
		Columns: []resource.Column[driver]{
			resource.NameColumn[driver](),
			flag("AttachRequired", "attachRequired", func(d driver) *bool { return d.Spec.AttachRequired }),
			flag("PodInfoOnMount", "podInfoOnMount", func(d driver) *bool { return d.Spec.PodInfoOnMount }),
			flag("StorageCapacity", "storageCapacity", func(d driver) *bool { return d.Spec.StorageCapacity }),
			resource.Text("TokenRequests", doc["tokenRequests"], driverAudiences),
			flag("RequiresRepublish", "requiresRepublish", func(d driver) *bool { return d.Spec.RequiresRepublish }),
			resource.Text("Modes", doc["volumeLifecycleModes"], driverModes),
			resource.AgeColumn[driver](),
		},
	})
}

func defaultDriver(l level.Level, d driver) {
	spec := &d.Spec
	spec.AttachRequired = cmp.Or(spec.AttachRequired, ptr.To(true))
	spec.FSGroupPolicy = cmp.Or(spec.FSGroupPolicy, ptr.To(storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy))
	for _, off := range []**bool{&spec.PodInfoOnMount, &spec.StorageCapacity, &spec.RequiresRepublish} {
		*off = cmp.Or(*off, new(bool))
	}
	if l.Enabled("SELinuxMountReadWriteOncePod") {
		spec.SELinuxMount = cmp.Or(spec.SELinuxMount, new(bool))
	}
	if l.Enabled("VolumeLimitScaling") {
		spec.PreventPodSchedulingIfMissing = cmp.Or(spec.PreventPodSchedulingIfMissing, new(bool))
	}
	if len(spec.VolumeLifecycleModes) == 0 {
		spec.VolumeLifecycleModes = []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
	}
}

func validateDriverSpec(f validation.Field, spec *storagev1.CSIDriverSpec) {
	if spec.FSGroupPolicy != nil {
		validation.OneOf(f.Child("fsGroupPolicy"), *spec.FSGroupPolicy, "File", "None", "ReadWriteOnceWithFSType")
	}
	audiences := sets.New[string]()
	for i, request := range spec.TokenRequests {
		at := f.Child("tokenRequests").Index(i)
		if audiences.Has(request.Audience) {
			at.Child("audience").Duplicate(request.Audience)
			continue
		}
		audiences.Insert(request.Audience)
		if request.ExpirationSeconds != nil {
			volume.ValidateTokenLifetime(at.Child("expirationSeconds"), *request.ExpirationSeconds)
		}
	}
	for _, mode := range spec.VolumeLifecycleModes {
		validation.OneOf(f.Child("volumeLifecycleModes"), mode, storagev1.VolumeLifecyclePersistent, storagev1.VolumeLifecycleEphemeral)
	}
	if period := spec.NodeAllocatableUpdatePeriodSeconds; period != nil && *period < 10 {
		f.Child("nodeAllocatableUpdatePeriodSeconds").Invalid(*period, "must be greater than or equal to 10 seconds")
	}
	if inSecrets := spec.ServiceAccountTokenInSecrets; inSecrets != nil && len(spec.TokenRequests) == 0 {
		f.Child("serviceAccountTokenInSecrets").Invalid(*inSecrets, "serviceAccountTokenInSecrets is set but no tokenRequests are specified")
	}
}

func driverAudiences(d driver) string {
	if d.Spec.TokenRequests == nil {
		return "<unset>"
	}
	var audiences []string
	for _, request := range d.Spec.TokenRequests {
		audiences = append(audiences, request.Audience)
	}
	return strings.Join(audiences, ",")
}

func driverModes(d driver) string {
	var modes []string
	for _, mode := range d.Spec.VolumeLifecycleModes {
		modes = append(modes, string(mode))
	}
	return cmp.Or(strings.Join(modes, ","), "<none>")
}
