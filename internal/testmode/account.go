package testmode

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/internal/config/files"
	"github.com/keelson/keelson/internal/registry/client"
)

// An Identity is a user, and the groups that it is in.
type Identity struct {
	User   string   `json:"user"`
	Groups []string `json:"groups,omitempty"`
}

// ApplyRBAC applies the ServiceAccounts, roles and bindings in files, with the namespaces that they lack, and returns
// the one ServiceAccount that the bindings name. If there are no bindings, it binds all the roles to default/operator.
func (c *Controls) ApplyRBAC(ctx context.Context, config *rest.Config, paths []string) (Identity, error) {
	objects, err := files.Read(paths, "ServiceAccount", "Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding")
	if err != nil {
		return Identity{}, err
	}
	if !slices.ContainsFunc(objects, isBinding) {
		objects = append(objects, bindAll(objects)...)
	}
	accounts, namespaces := map[string]string{}, map[string]bool{}
	for _, obj := range objects {
		home := cmp.Or(obj.GetNamespace(), "default")
		namespaces[home] = true
		var binding rbacv1.RoleBinding
		if !isBinding(obj) || runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &binding) != nil {
			continue // the server refuses one that is malformed
		}
		for _, subject := range binding.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind {
				namespace := cmp.Or(subject.Namespace, home)
				accounts[serviceaccount.MakeUsername(namespace, subject.Name)] = namespace
			}
		}
	}
	users := slices.Sorted(maps.Keys(accounts))
	if len(users) != 1 {
		return Identity{}, fmt.Errorf("the bindings in %q name %d ServiceAccounts %v: give the files of one", paths, len(users), users)
	}
	for namespace := range namespaces {
		if client.For[*corev1.Namespace](c.plane.Registry()).Entry("", namespace) == nil {
			objects = append(objects, newObject("v1", "Namespace", "", namespace))
		}
	}
	if err := files.Apply(ctx, config, objects); err != nil {
		return Identity{}, err
	}
	return Identity{users[0], serviceaccount.MakeGroupNames(accounts[users[0]])}, c.Settle(ctx)
}

func isBinding(obj files.Object) bool { return strings.HasSuffix(obj.GetKind(), "Binding") }

func bindAll(objects []files.Object) (bindings []files.Object) {
	for _, role := range objects {
		if !strings.HasSuffix(role.GetKind(), "Role") {
			continue
		}
		binding := newObject(rbacv1.SchemeGroupVersion.String(), role.GetKind()+"Binding", role.GetNamespace(), "operator:"+role.GetName())
		binding.Object["roleRef"] = map[string]any{"apiGroup": rbacv1.GroupName, "kind": role.GetKind(), "name": role.GetName()}
		binding.Object["subjects"] = []any{map[string]any{"kind": rbacv1.ServiceAccountKind, "namespace": "default", "name": "operator"}}
		bindings = append(bindings, binding)
	}
	return bindings
}

func newObject(apiVersion, kind, namespace, name string) files.Object {
	obj := files.Object{Unstructured: unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}, Source: "for the RBAC files"}
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}
