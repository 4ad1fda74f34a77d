// Package rbac holds the kinds of rbac.authorization.k8s.io, and the policy that every server starts with.
package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Resources returns the group's resources.
func Resources() []*resource.Resource {
	return []*resource.Resource{clusterRoleBindings(), clusterRoles(), roleBindings(), roles()}
}

func names(kind, plural string, scope validation.Scope) resource.Names {
	return resource.Names{GroupVersion: rbacv1.SchemeGroupVersion, Kind: kind, Plural: plural, Namespaced: bool(scope)}
}

// validName asks the same of a prefix as of a whole name.
func validName(name string, _ bool) []string { return validation.PathSegmentName(name, false) }

// twice runs the rules for a whole object on an update, where kube-apiserver lists each of their errors two times.
func twice(rules func()) {
	rules()
	rules()
}
