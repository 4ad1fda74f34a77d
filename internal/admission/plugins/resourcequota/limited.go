package resourcequota

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/apis/shared/quota"
)

// Configuration is a ResourceQuotaConfiguration.
type Configuration struct {
	metav1.TypeMeta  `json:",inline"`
	LimitedResources []LimitedResource `json:"limitedResources"`
}

// A LimitedResource names things that may be used only where a quota covers them.
type LimitedResource struct {
	APIGroup      string        `json:"apiGroup"`
	Resource      string        `json:"resource"`
	MatchContains []string      `json:"matchContains"`
	MatchScopes   []quota.Scope `json:"matchScopes"`
}

func (b charge) requireCover(limited []LimitedResource, quotas []*corev1.ResourceQuota) error {
	var names []corev1.ResourceName
	var scopes []quota.Scope
	for _, l := range limited {
		for name, amount := range b.usage {
			if (schema.GroupResource{Group: l.APIGroup, Resource: l.Resource}) == b.write.Resource.GroupResource() && amount.Sign() > 0 &&
				slices.ContainsFunc(l.MatchContains, func(part string) bool { return strings.Contains(string(name), part) }) &&
				!slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		for _, scope := range l.MatchScopes {
			if quota.InScope(scope, b.write.Object) {
				scopes = append(scopes, scope)
			}
		}
	}
	for _, q := range quotas {
		covered := b.limitedBy(q)
		names = slices.DeleteFunc(names, func(name corev1.ResourceName) bool { return slices.Contains(covered, name) })
		for _, own := range quota.Scopes(q) {
			if quota.InScope(own, b.write.Object) {
				scopes = slices.DeleteFunc(scopes, func(scope quota.Scope) bool { return scope.ScopeName == own.ScopeName })
			}
		}
	}
	switch {
	case len(names) > 0:
		return b.refuse("insufficient quota to consume: %s", joined(names))
	case len(scopes) > 0:
		return b.refuse("insufficient quota to match these scopes: %v", scopes)
	}
	return nil
}
