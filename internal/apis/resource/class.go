package resource

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type deviceClass = *resourcev1.DeviceClass

func deviceClasses() resource.Kind[deviceClass] {
	return complete("DeviceClass", "deviceclasses", validation.ClusterScoped, resource.Kind[deviceClass]{
		Generation: func(c, old deviceClass) bool { return !validation.Equal(c.Spec, old.Spec) },
		Validate:   validateClass,
		ValidateUpdate: func(f validation.Field, c, old deviceClass) {
			validateClass(f, c)
			f.StrictMetaUpdate(c, old)
			validateClassSpec(f.Child("spec"), c.Spec,
				age(validation.Equal(c.Spec.Selectors, old.Spec.Selectors)), age(validation.Equal(c.Spec.Config, old.Spec.Config)))
		},
	})
}

func validateClass(f validation.Field, c deviceClass) {
	f.Meta(c, validation.ClusterScoped, validation.SubdomainName)
	validateClassSpec(f.Child("spec"), c.Spec, fresh, fresh)
}

func validateClassSpec(f validation.Field, spec resourcev1.DeviceClassSpec, selectors, config age) {
	selectors.validateSelectors(f.Child("selectors"), spec.Selectors)
	each(f.Child("config"), spec.Config, resourcev1.DeviceConfigMaxSize, func(f validation.Field, c resourcev1.DeviceClassConfiguration) {
		config.validateConfiguration(f, c.DeviceConfiguration)
	})
	if name := spec.ExtendedResourceName; name != nil && !isExtendedResource(*name) {
		f.Child("extendedResourceName").Invalid(*name, "must be a valid extended resource name")
	}
}

// isExtendedResource reports whether a name is a vendor's, and one that a quota can limit.
func isExtendedResource(name string) bool {
	const quota = corev1.DefaultResourceRequestsPrefix
	ofVendor := strings.Contains(name, "/") && !strings.Contains(name, corev1.ResourceDefaultNamespacePrefix)
	return ofVendor && !strings.HasPrefix(name, quota) && len(content.IsLabelKey(quota+name)) == 0
}
