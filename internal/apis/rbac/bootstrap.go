package rbac

import (
	"bytes"
	_ "embed"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/encoding/jsonscan"
	"github.com/keelson/keelson/internal/resource"
)

// bootstrapPolicy is bootstrap.yaml with one object on each line. Parsing the YAML would be a large part of a start.
//
//go:embed bootstrap_generated.jsonl
var bootstrapPolicy []byte

// Bootstrap returns the roles and bindings that every server has.
func Bootstrap() []resource.Object {
	var objects []resource.Object
	for line := range bytes.Lines(bootstrapPolicy) {
		var obj resource.Object
		var meta *metav1.ObjectMeta
		switch kind, _ := jsonscan.Value(line, "kind"); string(kind) {
		case `"ClusterRole"`:
			role := &rbacv1.ClusterRole{}
			obj, meta = role, &role.ObjectMeta
		case `"Role"`:
			role := &rbacv1.Role{}
			obj, meta = role, &role.ObjectMeta
		case `"ClusterRoleBinding"`:
			binding := &rbacv1.ClusterRoleBinding{}
			obj, meta = binding, &binding.ObjectMeta
		default:
			binding := &rbacv1.RoleBinding{}
			obj, meta = binding, &binding.ObjectMeta
		}
		if decoded, err := codec.Decode(codec.JSON, line, obj); err != nil || len(decoded.StrictErrors) > 0 {
			panic(fmt.Sprintf("rbac: the bootstrap object %s: %v %v", line, err, decoded.StrictErrors))
		}
		metav1.SetMetaDataLabel(meta, "kubernetes.io/bootstrapping", "rbac-defaults")
		metav1.SetMetaDataAnnotation(meta, rbacv1.AutoUpdateAnnotationKey, "true")
		objects = append(objects, obj)
	}
	return objects
}
