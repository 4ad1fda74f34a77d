package rbac

import (
	"cmp"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func roleBindings() *resource.Resource {
	return bindings(names("RoleBinding", "rolebindings", validation.Namespaced),
		"reference a Role in the current namespace or a ClusterRole",
		func(b *rbacv1.RoleBinding) (*rbacv1.RoleRef, []rbacv1.Subject) { return &b.RoleRef, b.Subjects })
}

func clusterRoleBindings() *resource.Resource {
	return bindings(names("ClusterRoleBinding", "clusterrolebindings", validation.ClusterScoped),
		"only reference a ClusterRole",
		func(b *rbacv1.ClusterRoleBinding) (*rbacv1.RoleRef, []rbacv1.Subject) { return &b.RoleRef, b.Subjects })
}

// bindings defines either kind of binding, given how to reach its two parts.
func bindings[T object](names resource.Names, reach string, parts func(T) (*rbacv1.RoleRef, []rbacv1.Subject)) *resource.Resource {
	scope := validation.Scope(names.Namespaced)
	roleDoc := "RoleRef can " + reach + " in the global namespace. If the RoleRef cannot be resolved, the Authorizer must return an error."
	role := func(b T) rbacv1.RoleRef {
		ref, _ := parts(b)
		return *ref
	}
	validate := func(f validation.Field, b T) {
		ref, subjects := parts(b)
		f.Meta(b, scope, validName)
		validateRoleRef(f.Child("roleRef"), ref, scope)
		for i, subject := range subjects {
			validateSubject(f.Child("subjects").Index(i), subject, scope)
		}
	}
	subjectColumn := func(kind, noun string) resource.Column[T] {
		where := strings.ToLower(names.Kind[:1]) + names.Kind[1:]
		return resource.Text(kind+"s", noun+" in the "+where, func(b T) string {
			_, subjects := parts(b)
			return subjectNames(subjects, kind)
		}).Wide()
	}
	return resource.Define(resource.Kind[T]{
		Names:          names,
		CreateOnUpdate: true,
		Default:        func(b T) { defaultBinding(parts(b)) },
		Authorize:      guarded(func(req *resource.Request, b, _ T) error { return authorizeBinding(req, role(b)) }),
		Validate:       validate,
		ValidateUpdate: func(f validation.Field, b, old T) {
			twice(func() { validate(f, b) })
			f.StrictMetaUpdate(b, old)
			if role(b) != role(old) {
				f.Child("roleRef").Invalid(shownRoleRef(role(b)), "cannot change roleRef")
			}
		},
		Columns: []resource.Column[T]{
			resource.NameColumn[T](),
			resource.Text("Role", roleDoc, func(b T) string { return role(b).Kind + "/" + role(b).Name }),
			resource.AgeColumn[T](),
			subjectColumn(rbacv1.UserKind, "Users"),
			subjectColumn(rbacv1.GroupKind, "Groups"),
			subjectColumn(rbacv1.ServiceAccountKind, "ServiceAccounts"),
		},
	})
}

// shownRoleRef is a RoleRef as messages spell it.
type shownRoleRef struct{ APIGroup, Kind, Name string }

func defaultBinding(ref *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	ref.APIGroup = cmp.Or(ref.APIGroup, rbacv1.GroupName)
	for i := range subjects {
		if s := &subjects[i]; s.Kind == rbacv1.UserKind || s.Kind == rbacv1.GroupKind {
			s.APIGroup = cmp.Or(s.APIGroup, rbacv1.GroupName)
		}
	}
}

func validateRoleRef(f validation.Field, ref *rbacv1.RoleRef, scope validation.Scope) {
	validation.OneOf(f.Child("apiGroup"), ref.APIGroup, rbacv1.GroupName)
	if scope == validation.Namespaced {
		validation.OneOf(f.Child("kind"), ref.Kind, "Role", "ClusterRole")
	} else {
		validation.OneOf(f.Child("kind"), ref.Kind, "ClusterRole")
	}
	if name := f.Child("name"); name.Present(ref.Name) {
		name.Problems(ref.Name, validName(ref.Name, false))
	}
}

func validateSubject(f validation.Field, s rbacv1.Subject, scope validation.Scope) {
	named := f.Child("name").Present(s.Name)
	if !validation.OneOf(f.Child("kind"), s.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind) {
		return
	}
	if s.Kind != rbacv1.ServiceAccountKind {
		validation.OneOf(f.Child("apiGroup"), s.APIGroup, rbacv1.GroupName)
		return
	}
	if named {
		f.Child("name").DNSSubdomain(s.Name)
	}
	validation.OneOf(f.Child("apiGroup"), s.APIGroup, "")
	if scope == validation.ClusterScoped {
		f.Child("namespace").Present(s.Namespace)
	}
}

func subjectNames(subjects []rbacv1.Subject, kind string) string {
	var found []string
	for _, s := range subjects {
		switch {
		case s.Kind != kind:
		case kind == rbacv1.ServiceAccountKind:
			found = append(found, s.Namespace+"/"+s.Name)
		default:
			found = append(found, s.Name)
		}
	}
	return strings.Join(found, ", ")
}
