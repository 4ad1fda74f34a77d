// Package storage holds the kinds of storage.k8s.io.
package storage

import (
	"reflect"
	"strings"

	storagev1 "k8s.io/api/storage/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Resources returns the group's resources.
func Resources(l level.Level) []*resource.Resource {
	return []*resource.Resource{
		csiDrivers(l), csiNodes(l), csiStorageCapacities(), storageClasses(), volumeAttachments(), volumeAttributesClasses(l),
	}
}

func names(kind, plural string, shortNames ...string) resource.Names {
	return resource.Names{GroupVersion: storagev1.SchemeGroupVersion, Kind: kind, Plural: plural, ShortNames: shortNames}
}

// maxMapBytes bounds the maps that are opaque to Kubernetes.
const maxMapBytes = 256 << 10

func mapBytes(entries map[string]string) int {
	size := 0
	for key, value := range entries {
		size += len(key) + len(value)
	}
	return size
}

func validateParameters(f validation.Field, parameters map[string]string) {
	const maxEntries = 512
	if len(parameters) > maxEntries {
		f.TooLong(maxEntries)
		return
	}
	if _, found := parameters[""]; found {
		f.Invalid("", "field can not be empty.")
	}
	if mapBytes(parameters) > maxMapBytes {
		f.TooLong(maxMapBytes)
	}
}

func validateProvisioner(f validation.Field, name string) {
	if f.Present(name) {
		f.Format(strings.ToLower(name), utilvalidation.IsQualifiedName)
	}
}

// frozen forbids a change to the named field at the top of an object.
func frozen[V any](root validation.Field, name string, value, old V) {
	if !reflect.DeepEqual(value, old) {
		root.Child(name).Forbidden("updates to " + name + " are forbidden.")
	}
}
