package plugins

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// ownerReferencesPermissionEnforcement keeps users from having the garbage collector do what they may not.
func ownerReferencesPermissionEnforcement(in inputs) admission.Plugin {
	return admission.Plugin{Validate: func(a *resource.Attributes) error {
		if a.Object == nil || is(a, "", "pods/status") {
			return nil
		}
		var before []metav1.OwnerReference
		if a.Old != nil {
			before = a.Old.GetOwnerReferences()
		}
		owners := a.Object.GetOwnerReferences()
		if validation.Equal(owners, before) {
			return nil
		}
		if a.Operation == resource.Updating {
			if allowed, why := may(in, a, "delete", a.Resource, a.Resource.Subresource, match.Namespace(a), a.Name); !allowed {
				return forbidden(a, errors.New("cannot set an ownerRef on a resource you can't delete: "+why))
			}
		}
		for _, owner := range owners {
			blocks := func(o metav1.OwnerReference) bool {
				return o.UID == owner.UID && ptr.Deref(o.BlockOwnerDeletion, false)
			}
			if blocks(owner) && !slices.ContainsFunc(before, blocks) {
				if err := mayBlock(in, a, owner); err != nil {
					return forbidden(a, err)
				}
			}
		}
		return nil
	}}
}

func mayBlock(in inputs, a *resource.Attributes, owner metav1.OwnerReference) error {
	everything := &resource.Resource{Names: resource.Names{GroupVersion: schema.GroupVersion{Group: "*", Version: "*"}, Plural: "*"}}
	if allowed, _ := may(in, a, "update", everything, "finalizers", "", "*"); allowed {
		return nil
	}
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
	res := in.Registry.ResourceOfOwner(kind)
	if res == nil {
		return fmt.Errorf("cannot set blockOwnerDeletion in this case because cannot find RESTMapping for APIVersion %s Kind %s: no matches for kind %q in version %q",
			owner.APIVersion, owner.Kind, owner.Kind, owner.APIVersion)
	}
	namespace := ""
	if res.Namespaced {
		namespace = match.Namespace(a)
	}
	if allowed, why := may(in, a, "update", res, "finalizers", namespace, owner.Name); !allowed {
		return errors.New("cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on: " + why)
	}
	return nil
}

// may asks whether the writer may use a verb on an object.
func may(in inputs, a *resource.Attributes, verb string, res *resource.Resource, subresource, namespace, name string) (allowed bool, why string) {
	question := authorizer.AttributesRecord{
		User: a.User, Verb: verb, ResourceRequest: true, Namespace: namespace, Name: name,
		APIGroup: res.GroupVersion.Group, APIVersion: res.GroupVersion.Version, Resource: res.Plural, Subresource: subresource,
	}
	decision, reason, err := in.Authorizer.Authorize(a.Context, question)
	return decision == authorizer.DecisionAllow, fmt.Sprintf("%v, %v", reason, err)
}
