package request

import (
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/authentication/user"
)

// GetUser implements authorizer.Attributes.
func (r *Request) GetUser() user.Info { return r.User }

// GetVerb implements authorizer.Attributes.
func (r *Request) GetVerb() string { return r.Verb }

// IsReadOnly implements authorizer.Attributes.
func (r *Request) IsReadOnly() bool { return r.Verb == "get" || r.Verb == "list" || r.Verb == "watch" }

// GetNamespace implements authorizer.Attributes.
func (r *Request) GetNamespace() string { return r.Namespace }

// GetResource implements authorizer.Attributes.
func (r *Request) GetResource() string { return r.Resource }

// GetSubresource implements authorizer.Attributes.
func (r *Request) GetSubresource() string { return r.Subresource }

// GetName implements authorizer.Attributes.
func (r *Request) GetName() string { return r.Name }

// GetAPIGroup implements authorizer.Attributes.
func (r *Request) GetAPIGroup() string { return r.Group }

// GetAPIVersion implements authorizer.Attributes.
func (r *Request) GetAPIVersion() string { return r.Version }

// IsResourceRequest implements authorizer.Attributes.
func (r *Request) IsResourceRequest() bool { return r.Parts != nil }

// GetPath implements authorizer.Attributes.
func (r *Request) GetPath() string { return r.URL.Path }

// GetFieldSelector implements authorizer.Attributes.
func (r *Request) GetFieldSelector() (fields.Requirements, error) {
	selector, err := fields.ParseSelector(r.selector("fieldSelector"))
	if err != nil || selector.Empty() {
		return nil, err
	}
	return selector.Requirements(), nil
}

// GetLabelSelector implements authorizer.Attributes.
func (r *Request) GetLabelSelector() (labels.Requirements, error) {
	return labels.ParseToRequirements(r.selector("labelSelector"))
}

// selector returns a selector only where the verb obeys it, lest an authorizer trust one that is ignored.
func (r *Request) selector(parameter string) string {
	if r.PathVerb == "" && (r.Verb == "list" || r.Verb == "watch" || r.Verb == "deletecollection") {
		return r.Query.Get(parameter)
	}
	return ""
}
