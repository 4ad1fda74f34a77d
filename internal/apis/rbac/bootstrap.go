package rbac

import (
	"bytes"
	_ "embed"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

// bootstrapPolicy is bootstrap.yaml with one object on each line. Parsing the YAML would be a large part of a start.
//
//go:embed bootstrap_generated.jsonl
var bootstrapPolicy []byte

// A policyObject is a role or a binding of any kind, with the levels that have it.
type policyObject struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta       `json:"metadata"`
	When            level.Span              `json:"when"`
	Rules           []policyRule            `json:"rules"`
	AggregationRule *rbacv1.AggregationRule `json:"aggregationRule"`
	RoleRef         rbacv1.RoleRef          `json:"roleRef"`
	Subjects        []rbacv1.Subject        `json:"subjects"`
}

type policyRule struct {
	rbacv1.PolicyRule `json:",inline"`
	When              level.Span `json:"when"`
}

// Bootstrap returns the roles and bindings that every server of a level has.
func Bootstrap(l level.Level) []resource.Object {
	var objects []resource.Object
	for line := range bytes.Lines(bootstrapPolicy) {
		var o policyObject
		if !codec.DecodeFast(line, &o) {
			if unknown, err := strictjson.UnmarshalStrict(line, &o); err != nil || len(unknown) > 0 {
				panic(fmt.Sprintf("rbac: the bootstrap object %s: %v %v", line, err, unknown))
			}
		}
		if l.Has(o.When) {
			objects = append(objects, o.at(l))
		}
	}
	return objects
}

func (o *policyObject) at(l level.Level) resource.Object {
	meta := o.Metadata
	metav1.SetMetaDataLabel(&meta, "kubernetes.io/bootstrapping", "rbac-defaults")
	metav1.SetMetaDataAnnotation(&meta, rbacv1.AutoUpdateAnnotationKey, "true")
	var rules []rbacv1.PolicyRule
	for _, rule := range o.Rules {
		if l.Has(rule.When) {
			rules = append(rules, rule.PolicyRule)
		}
	}
	switch o.Kind {
	case "ClusterRole":
		return &rbacv1.ClusterRole{TypeMeta: o.TypeMeta, ObjectMeta: meta, Rules: rules, AggregationRule: o.AggregationRule}
	case "Role":
		return &rbacv1.Role{TypeMeta: o.TypeMeta, ObjectMeta: meta, Rules: rules}
	case "ClusterRoleBinding":
		return &rbacv1.ClusterRoleBinding{TypeMeta: o.TypeMeta, ObjectMeta: meta, RoleRef: o.RoleRef, Subjects: o.Subjects}
	}
	return &rbacv1.RoleBinding{TypeMeta: o.TypeMeta, ObjectMeta: meta, RoleRef: o.RoleRef, Subjects: o.Subjects}
}
