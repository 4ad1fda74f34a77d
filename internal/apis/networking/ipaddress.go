package networking

import (
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type ipAddress = *networkingv1.IPAddress

func ipAddresses() *resource.Resource {
	return resource.Define(resource.Kind[ipAddress]{
		Names:    names("IPAddress", "ipaddresses", false, "ip"),
		Validate: validateIPAddress,
		ValidateUpdate: func(f validation.Field, a, old ipAddress) {
			validateIPAddress(f, a)
			f.StrictMetaUpdate(a, old)
			f.Child("spec", "parentRef").ImmutableInternal(a.Spec.ParentRef, old.Spec.ParentRef)
		},
		Columns: []resource.Column[ipAddress]{
			resource.NameColumn[ipAddress](),
			resource.Text("ParentRef", parentColumnDoc, addressParent),
			resource.Timed("", "", func(a ipAddress, now time.Time) string { return resource.Age(a.CreationTimestamp.Time, now) }),
		},
	})
}

func canonicalIPName(name string, _ bool) []string {
	var complaints []string
	for _, err := range utilvalidation.IsValidIP(field.NewPath("name"), name) {
		complaints = append(complaints, err.Detail)
	}
	return complaints
}

func validateIPAddress(f validation.Field, a ipAddress) {
	f.Meta(a, validation.ClusterScoped, canonicalIPName)
	f = f.Child("spec", "parentRef")
	parent := a.Spec.ParentRef
	if parent == nil {
		f.Required("")
		return
	}
	if parent.Group != "" {
		f.Child("group").DNSSubdomain(parent.Group)
	}
	requireSegment(f.Child("resource"), parent.Resource)
	requireSegment(f.Child("name"), parent.Name)
	if parent.Namespace != "" {
		requireSegment(f.Child("namespace"), parent.Namespace)
	}
}

func addressParent(a ipAddress) string {
	parent := a.Spec.ParentRef
	if parent == nil {
		return "<none>"
	}
	text := strings.ToLower(schema.GroupResource{Group: parent.Group, Resource: parent.Resource}.String())
	if parent.Namespace != "" {
		text += "/" + parent.Namespace
	}
	return text + "/" + parent.Name
}

const parentColumnDoc = "ParentRef references the resource that an IPAddress is attached to. An IPAddress must reference a parent object."
