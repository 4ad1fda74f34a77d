package registry

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// queryOf returns the store's form of a list or watch.
func queryOf(req *Request, options *ListOptions) (mvcc.Query, error) {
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
	if r.Dynamic != nil && slices.ContainsFunc(query.Fields.Requirements(), custom) {
		query.ReadField = func(entry *mvcc.Entry, name string) (string, error) {
			return r.readDynamicField(req.Context, entry, name)
		}
	}
	return query, err
}

// StoredField returns the name in an entry's header of a field that a selector asks about.
func (r *Resource) StoredField(name string) (string, error) {
	rules := &r.Rules
	if stored, found := rules.FieldAliases[name]; found {
		return stored, nil
	}
	plain := len(rules.Fields) == 0 && rules.UnknownField == ""
	switch {
	case name == mvcc.NameField, name == mvcc.NamespaceField && (r.Namespaced || plain):
		return name, nil
	case !r.onlyAliases && slices.ContainsFunc(rules.Fields, func(f Field[Object]) bool { return f.Name == name }):
		return name, nil
	case plain:
		return "", badRequest("%q is not a known field selector: only %q, %q", name, mvcc.NameField, mvcc.NamespaceField)
	}
	return "", badRequest(cmp.Or(rules.UnknownField, "field label not supported: %s"), name)
}
