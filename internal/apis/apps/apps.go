// Package apps holds the kinds of the API group apps.
package apps

import (
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Resources returns the group's resources.
func Resources(pods podspec.Rules) []*resource.Resource {
	r := rules{pods}
	return []*resource.Resource{controllerRevisions(), r.daemonSets(), r.deployments(), r.replicaSets(), r.statefulSets()}
}

type rules struct{ pods podspec.Rules }

func names(kind, plural, shortName string) resource.Names {
	return resource.Names{
		GroupVersion: appsv1.SchemeGroupVersion, Kind: kind, Plural: plural, Namespaced: true,
		ShortNames: []string{shortName}, Categories: []string{"all"},
	}
}

// A selection is the selector and template of an object. The stored object's is zero in a create.
type selection struct {
	selector *metav1.LabelSelector
	template *corev1.PodTemplateSpec
}

// validateSelector requires a selector that selects something. noun is what the error calls the kind.
func validateSelector(f validation.Field, noun string, selector, old *metav1.LabelSelector) {
	if selector == nil {
		f.Required("")
		return
	}
	workload.Selector(f, selector, old)
	if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		f.Invalid(selector, "empty selector is invalid for "+noun)
	}
}

// validateReplicated validates the selector and template in the spec of a Deployment or ReplicaSet.
func (r rules) validateReplicated(spec validation.Field, s, old selection) {
	validateSelector(spec.Child("selector"), "deployment", s.selector, old.selector)
	selector, err := metav1.LabelSelectorAsSelector(s.selector)
	if err != nil {
		spec.Child("selector").Invalid(s.selector, "invalid label selector")
		return
	}
	template := spec.Child("template")
	workload.SelectsTemplate(template, selector, s.template)
	r.pods.Template(template, s.template, old.template)
	workload.RunsForever(template, "ReplicaSet", s.template)
}

// warnTemplate warns about a template that is new, or is in a new generation.
func warnTemplate[T resource.Object](obj, old T, created bool, template *corev1.PodTemplateSpec) []string {
	if !created && obj.GetGeneration() == old.GetGeneration() {
		return nil
	}
	return podspec.WarnTemplate("spec.template", template)
}

// warnName warns about the name of a new object whose pods are named after it.
func warnName(name string, created bool) []string {
	if !created {
		return nil
	}
	return podspec.WarnName("Pod names and hostnames", name)
}

// scale returns the scale subresource of a kind, given where its objects keep the parts of it.
func scale[T resource.Object](parts func(T) (wanted **int32, present int32, selector *metav1.LabelSelector)) *resource.Scale[T] {
	return &resource.Scale[T]{
		Read: func(obj T) (int32, int32, string, error) {
			wanted, present, selector := parts(obj)
			parsed, err := metav1.LabelSelectorAsSelector(selector)
			if err != nil {
				return 0, 0, "", apierrors.NewBadRequest(err.Error())
			}
			return ptr.Deref(*wanted, 0), present, parsed.String(), nil
		},
		Write: func(obj T, replicas int32) error {
			wanted, _, _ := parts(obj)
			*wanted = &replicas
			return nil
		},
	}
}

// keepsCollisions requires a count of collisions that has not gone down.
func keepsCollisions(f validation.Field, count, old *int32) {
	if old != nil && (count == nil || *count < *old) {
		f.Child("collisionCount").Invalid(ptr.Deref(count, 0), "cannot be decremented")
	}
}

// numberAnnotation returns the value of an annotation that stands for a numeric field of an older version.
func numberAnnotation(obj metav1.Object, key string) (int64, error) {
	return strconv.ParseInt(obj.GetAnnotations()[key], 10, 64)
}

// undecodable is the response to a body that kube-apiserver cannot convert to its internal type.
func undecodable(kind string, err error) error {
	return apierrors.NewBadRequest(fmt.Sprintf(`%s in version "v1" cannot be handled as a %[1]s: %v`, kind, err))
}

func readyOf(ready int32, wanted *int32) string {
	return fmt.Sprintf("%d/%d", ready, ptr.Deref(wanted, 0))
}

// aboutSelectors ends the descriptions of columns that kube-apiserver still takes from extensions/v1beta1.
const aboutSelectors = "More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/labels/#label-selectors"
