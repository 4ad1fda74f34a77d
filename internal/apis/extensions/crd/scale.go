package crd

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// scale holds the paths of the scale subresource. A nil one validates nothing.
type scale struct {
	*apiextensionsv1.CustomResourceSubresourceScale
}

func keys(path string) []string { return strings.Split(strings.TrimPrefix(path, "."), ".") }

func (s *scale) subresource() *resource.Scale[object] {
	return &resource.Scale[object]{
		ReplicasPath: keys(s.SpecReplicasPath),
		Read:         s.read,
		Write: func(obj object, wanted int32) error {
			return unstructured.SetNestedField(obj.Object, int64(wanted), keys(s.SpecReplicasPath)...)
		},
	}
}

func (s *scale) read(obj object) (int32, int32, string, error) {
	wanted, found, wantedErr := unstructured.NestedInt64(obj.Object, keys(s.SpecReplicasPath)...)
	present, _, presentErr := unstructured.NestedInt64(obj.Object, keys(s.StatusReplicasPath)...)
	selector, selectorErr := s.selector(obj)
	err := cmp.Or(wantedErr, presentErr, selectorErr)
	if err == nil && !found {
		err = resource.ErrNoReplicas
	}
	return int32(wanted), int32(present), selector, err
}

func (s *scale) selector(obj object) (string, error) {
	if s.LabelSelectorPath == nil {
		return "", nil
	}
	selector, _, err := unstructured.NestedString(obj.Object, keys(*s.LabelSelectorPath)...)
	return selector, err
}

func (s *scale) validateSpec(f validation.Field, obj object) {
	if s != nil {
		validateReplicas(f, obj, s.SpecReplicasPath)
	}
}

func (s *scale) validateStatus(f validation.Field, obj object) {
	if s == nil {
		return
	}
	validateReplicas(f, obj, s.StatusReplicasPath)
	if selector, err := s.selector(obj); err != nil {
		f.Child(*s.LabelSelectorPath).Invalid(selector, err.Error())
	}
}

func validateReplicas(f validation.Field, obj object, path string) {
	switch replicas, _, err := unstructured.NestedInt64(obj.Object, keys(path)...); {
	case err != nil:
		f.Child(path).Invalid(replicas, err.Error())
	case replicas < 0:
		f.Child(path).Invalid(replicas, "should be a non-negative integer")
	case replicas > math.MaxInt32:
		f.Child(path).Invalid(replicas, fmt.Sprint("should be less than or equal to ", math.MaxInt32))
	}
}
