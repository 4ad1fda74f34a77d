package storage

import (
	"fmt"

	storagev1 "k8s.io/api/storage/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type capacity = *storagev1.CSIStorageCapacity

func csiStorageCapacities() *resource.Resource {
	capacities := names("CSIStorageCapacity", "csistoragecapacities")
	capacities.Namespaced = true
	return resource.Define(resource.Kind[capacity]{
		Names:                  capacities,
		RequireResourceVersion: true,
		Validate:               func(f validation.Field, c capacity) { validateCapacity(f, c, selectorOptions{}) },
		ValidateUpdate:         validateCapacityUpdate,
		Warn:                   warnCapacity,
	})
}

type selectorOptions = metavalidation.LabelSelectorValidationOptions

func validateCapacity(f validation.Field, c capacity, options selectorOptions) {
	f.Meta(c, validation.Namespaced, validation.SubdomainName)
	f.Add(metavalidation.ValidateLabelSelector(c.NodeTopology, options, f.Child("nodeTopology").Path())...)
	f.Child("storageClassName").DNSSubdomain(c.StorageClassName)
	if c.Capacity != nil && c.Capacity.Sign() < 0 {
		f.Child("capacity").Invalid(c.Capacity.String(), "must be greater than or equal to 0")
	}
}

func validateCapacityUpdate(f validation.Field, c, old capacity) {
	wasInvalid := len(metavalidation.ValidateLabelSelector(old.NodeTopology, selectorOptions{}, nil)) > 0
	validateCapacity(f, c, selectorOptions{AllowInvalidLabelValueInSelector: wasInvalid})
	f.StrictMetaUpdate(c, old)
	f.Child("nodeTopology").Immutable(c.NodeTopology, old.NodeTopology)
	f.Child("storageClassName").Immutable(c.StorageClassName, old.StorageClassName)
}

func warnCapacity(c, _ capacity) []string {
	if c.NodeTopology == nil {
		return nil
	}
	var warnings []string
	for i, requirement := range c.NodeTopology.MatchExpressions {
		if advice := podspec.DeprecatedNodeLabel(requirement.Key); advice != "" {
			warnings = append(warnings, fmt.Sprintf("nodeTopology.matchExpressions[%d].key: %s is %s", i, requirement.Key, advice))
		}
	}
	for key := range c.NodeTopology.MatchLabels {
		if advice := podspec.DeprecatedNodeLabel(key); advice != "" {
			warnings = append(warnings, fmt.Sprintf("nodeTopology.matchLabels.%s: %s", key, advice))
		}
	}
	return warnings
}
