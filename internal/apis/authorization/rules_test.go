package authorization_test

import (
	"testing"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
)

func TestSubjectAccessReview(t *testing.T) {
	ruletest.Table{
		Object: `{apiVersion: authorization.k8s.io/v1, kind: SubjectAccessReview, metadata: {}, spec: {user: u,
			resourceAttributes: {verb: get}}}`,
		At: "spec",
		Cases: []ruletest.Case{
			{Name: "there is a user or a group", Patch: `{user: ""}`, Want: []string{"spec.user: Invalid"}},
			{Name: "there are attributes", Patch: `{resourceAttributes: null}`, Want: []string{"spec.resourceAttributes: Invalid"}},
			{Name: "attributes are of one kind", Patch: `{nonResourceAttributes: {path: /}}`, Want: []string{"spec.nonResourceAttributes: Invalid"}},
			{
				Name:  "a selector is raw or parsed, not both",
				Patch: `{resourceAttributes: {labelSelector: {rawSelector: a, requirements: [{key: a, operator: Exists}]}}}`,
				Want:  []string{"spec.resourceAttributes.labelSelector.rawSelector: Invalid"},
			},
		},
	}.Run(t)
}
