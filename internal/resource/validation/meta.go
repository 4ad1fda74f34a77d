package validation

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/observability/fastpath"
)

// A NameRule lists what is wrong with an object's name, or with the prefix of a generated one.
type NameRule = apivalidation.ValidateNameFunc

// SubdomainName is the rule for most kinds' names.
func SubdomainName(name string, prefix bool) []string {
	whole := name
	if prefix {
		whole = strings.TrimSuffix(name, "-")
	}
	if plainly(isSubdomain, whole) {
		return nil
	}
	return apivalidation.NameIsDNSSubdomain(name, prefix)
}

// LabelName is the rule for names that become one label of a DNS name.
func LabelName(name string, prefix bool) []string {
	if plainly(isLabel, name) {
		return nil
	}
	return apivalidation.NameIsDNSLabel(name, prefix)
}

// PathSegmentName is the least that is asked of any name: it must fit in a URL.
func PathSegmentName(name string, prefix bool) []string {
	if prefix {
		return content.IsPathSegmentPrefix(name)
	}
	return content.IsPathSegmentName(name)
}

// A Scope says whether a kind's objects live in namespaces.
type Scope bool

// The two scopes.
const (
	Namespaced    Scope = true
	ClusterScoped Scope = false
)

// Meta validates the metadata of the object at f as most built-in kinds do,
// which is GenericMeta and a stricter rule for finalizers.
func (f Field) Meta(obj metav1.Object, scope Scope, rule NameRule) {
	f.GenericMeta(obj, scope, rule)
	for i, finalizer := range obj.GetFinalizers() {
		f.Child("metadata", "finalizers").Index(i).StandardFinalizer(finalizer)
	}
}

// GenericMeta validates the metadata of the object at f by the rules that hold for every kind.
func (f Field) GenericMeta(obj metav1.Object, scope Scope, rule NameRule) {
	if fastpath.Names.Try(func() bool { return isPlainMeta(obj, scope, rule) }) {
		return
	}
	meta := f.Child("metadata")
	meta.addOfMeta(obj, apivalidation.ValidateObjectMetaAccessor(withoutPlainParts{obj}, bool(scope), rule, meta.Path()))
}

// MetaUpdate validates a change to the metadata of the object at f.
func (f Field) MetaUpdate(obj, old metav1.Object) {
	if fastpath.Names.Try(func() bool { return isPlainMetaUpdate(obj, old) }) {
		return
	}
	meta := f.Child("metadata")
	meta.addOfMeta(obj, apivalidation.ValidateObjectMetaAccessorUpdate(withoutPlainParts{obj}, old, meta.Path()))
}

// StrictMetaUpdate is MetaUpdate with Meta's rule for finalizers.
func (f Field) StrictMetaUpdate(obj, old metav1.Object) {
	f.MetaUpdate(obj, old)
	for i, finalizer := range obj.GetFinalizers() {
		f.Child("metadata", "finalizers").Index(i).StandardFinalizer(finalizer)
	}
}

// StandardFinalizer requires a finalizer that has a domain, or that Kubernetes defines.
func (f Field) StandardFinalizer(name string) {
	standard := name == "kubernetes" || name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
	if !standard && !strings.Contains(name, "/") {
		f.Invalid(name, "name is neither a standard finalizer name nor is it fully qualified")
	}
}

// addOfMeta adds the library's errors about the metadata at f. It replaces those about
// owner references before 1.37, which changed their types and paths.
func (f Field) addOfMeta(obj metav1.Object, errs field.ErrorList) {
	owners := f.Child("ownerReferences")
	aboutOwners := func(err *field.Error) bool { return strings.HasPrefix(err.Field, owners.Path().String()) }
	if first := slices.IndexFunc(errs, aboutOwners); first >= 0 && !f.Level().AtLeast(37) {
		f.Add(errs[:first]...)
		owners.ownerReferences(obj.GetOwnerReferences())
		errs = slices.DeleteFunc(errs[first:], aboutOwners)
	}
	f.Add(errs...)
}

func (f Field) ownerReferences(owners []metav1.OwnerReference) {
	controller := ""
	for _, owner := range owners {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		if kind.Version == "" {
			f.Child("apiVersion").Invalid(owner.APIVersion, "version must not be empty")
		}
		for _, part := range [][2]string{{"kind", owner.Kind}, {"name", owner.Name}, {"uid", string(owner.UID)}} {
			if part[1] == "" {
				f.Child(part[0]).Invalid("", "must not be empty")
			}
		}
		if _, banned := apivalidation.BannedOwners[kind]; banned {
			f.Invalid(owner, kind.String()+" is disallowed from being an owner")
		}
		if owner.Controller == nil || !*owner.Controller {
			continue
		}
		this := owner.Kind + "/" + owner.Name
		if controller == "" {
			controller = this
		} else {
			f.Invalid(owners, `Only one reference can have Controller set to true. Found "true" in references for `+
				controller+" and "+this)
		}
	}
}
