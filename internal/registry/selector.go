package registry

import (
	"slices"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// queryOf returns the store's form of a list or watch.
func queryOf(req *resource.Request, options *ListOptions) (mvcc.Query, error) {
	r := req.Resource
	query := mvcc.Query{Collection: r.Storage.Collection, Namespace: req.Namespace, Labels: options.LabelSelector}
	if options.FieldSelector == nil || options.FieldSelector.Empty() {
		return query, nil
	}
	var err error
	query.Fields, err = options.FieldSelector.Transform(func(name, value string) (string, string, error) {
		stored, err := r.StoredField(name)
		return stored, value, err
	})
	if query.Fields == nil {
		query.Fields = fields.Everything()
	}
	custom := func(term fields.Requirement) bool {
		return term.Field != mvcc.NameField && term.Field != mvcc.NamespaceField
	}
	if slices.ContainsFunc(query.Fields.Requirements(), custom) {
		query.ReadField = r.FieldReader(req.Context)
	}
	return query, err
}
