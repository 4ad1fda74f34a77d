// Package scheduling holds the kinds of scheduling.k8s.io.
package scheduling

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type priorityClass = *schedulingv1.PriorityClass

const (
	systemPrefix        = "system-"
	highestUserPriority = 1_000_000_000
)

// Resources returns the group's resources.
func Resources() []*resource.Resource {
	doc := schedulingv1.PriorityClass{}.SwaggerDoc()
	return []*resource.Resource{resource.Define(resource.Kind[priorityClass]{
		Names: resource.Names{
			GroupVersion: schedulingv1.SchemeGroupVersion, Kind: "PriorityClass", Plural: "priorityclasses", ShortNames: []string{"pc"},
		},
		Default: func(c priorityClass) {
			if c.PreemptionPolicy == nil {
				c.PreemptionPolicy = ptr.To(corev1.PreemptLowerPriority)
			}
		},
		Generation:     func(_, _ priorityClass) bool { return false },
		Validate:       validatePriorityClass,
		ValidateUpdate: validatePriorityClassUpdate,
		Deletion:       resource.Deletion[priorityClass]{Refuse: keepSystemClasses},
		Columns: []resource.Column[priorityClass]{
			resource.NameColumn[priorityClass](),
			resource.Number("Value", doc["value"], func(c priorityClass) int32 { return c.Value }),
			resource.Flag("Global-Default", doc["globalDefault"], func(c priorityClass) bool { return c.GlobalDefault }),
			resource.AgeColumn[priorityClass](),
			resource.Text("PreemptionPolicy", doc["preemptionPolicy"],
				func(c priorityClass) string { return string(ptr.Deref(c.PreemptionPolicy, "")) }),
		},
	})}
}

// Bootstrap returns the classes that every server has.
func Bootstrap() []resource.Object {
	class := func(name string, value int32, description string) resource.Object {
		return &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value, Description: description}
	}
	return []resource.Object{
		class("system-node-critical", 2*highestUserPriority+1000,
			"Used for system critical pods that must not be moved from their current node."),
		class("system-cluster-critical", 2*highestUserPriority,
			"Used for system critical pods that must run in the cluster, but can be moved to another node if necessary."),
	}
}

func systemClass(name string) priorityClass {
	for _, class := range Bootstrap() {
		if class.GetName() == name {
			return class.(priorityClass)
		}
	}
	return nil
}

func keepSystemClasses(req *resource.Request) error {
	if systemClass(req.Name) == nil {
		return nil
	}
	return apierrors.NewForbidden(req.Resource.GroupResource(), req.Name,
		errors.New("this is a system priority class and cannot be deleted"))
}

func validatePriorityClass(f validation.Field, c priorityClass) {
	f.Meta(c, validation.ClusterScoped, validation.SubdomainName)
	if strings.HasPrefix(c.Name, systemPrefix) {
		if fault := systemClassFault(c); fault != "" {
			f.Child("metadata", "name").Forbidden(
				"priority class names with '" + systemPrefix + "' prefix are reserved for system use only. error: " + fault)
		}
	} else if c.Value > highestUserPriority {
		f.Child("value").Forbidden(fmt.Sprint("maximum allowed value of a user defined priority is ", highestUserPriority))
	}
	if policy := c.PreemptionPolicy; policy != nil && f.Child("preemptionPolicy").Present(string(*policy)) {
		validation.OneOf(f.Child("preemptionPolicy"), *policy, corev1.PreemptLowerPriority, corev1.PreemptNever)
	}
}

func systemClassFault(c priorityClass) string {
	switch known := systemClass(c.Name); {
	case known == nil:
		return c.Name + " is not a known system priority class"
	case c.Value != known.Value:
		return fmt.Sprintf("value of %s PriorityClass must be %d", c.Name, known.Value)
	case c.GlobalDefault:
		return "globalDefault of " + c.Name + " PriorityClass must be false"
	}
	return ""
}

func validatePriorityClassUpdate(f validation.Field, c, old priorityClass) {
	f.StrictMetaUpdate(c, old)
	if c.Value != old.Value {
		f.Child("value").Forbidden("may not be changed in an update.")
	}
	f.Child("preemptionPolicy").Immutable(c.PreemptionPolicy, old.PreemptionPolicy)
}
