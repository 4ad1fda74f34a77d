package mvcc

import (
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// The selectable fields that every object has, and the one that each kubelet selects by.
const (
	NameField      = "metadata.name"
	NamespaceField = "metadata.namespace"
	nodeField      = "spec.nodeName"
)

// A Query selects objects of one collection. Only Collection is required.
type Query struct {
	Collection string
	Namespace  string
	Labels     labels.Selector
	Fields     fields.Selector
	// ReadField, if set, is used in place of Header.Fields. It may be slow: only the reader calls it.
	ReadField func(e *Entry, name string) (string, error)
}

// Selective reports whether the query has a selector.
func (q *Query) Selective() bool {
	return q.Labels != nil && !q.Labels.Empty() || q.Fields != nil && !q.Fields.Empty()
}

// Matches reports whether an entry's header fits the query. e may be nil.
// With ReadField, that leaves the fields to be confirmed.
func (q *Query) Matches(e *Entry) bool {
	switch {
	case e == nil, q.Namespace != "" && e.Namespace() != q.Namespace:
		return false
	case e.Unreadable != "":
		return true
	case q.Labels != nil && !q.Labels.Matches(e.Labels):
		return false
	}
	return q.Fields == nil || q.ReadField != nil || q.Fields.Empty() || q.Fields.Matches(entryFields{e})
}

// confirm is Matches with the fields that need ReadField.
func (q *Query) confirm(e *Entry) (bool, error) {
	if matches := q.Matches(e); !matches || q.ReadField == nil {
		return matches, nil
	}
	values := fields.Set{NameField: e.Name(), NamespaceField: e.Namespace()}
	for _, term := range q.Fields.Requirements() {
		if !values.Has(term.Field) {
			var err error
			if values[term.Field], err = q.ReadField(e, term.Field); err != nil {
				return false, err
			}
		}
	}
	return q.Fields.Matches(values), nil
}

type entryFields struct{ entry *Entry }

func (f entryFields) Has(string) bool { return true }

func (f entryFields) Get(name string) string {
	value, _ := attribute{fieldAttribute, name}.of(f.entry)
	return value
}

// narrowest returns an attribute and the value that it has in every match, choosing the one
// likely to leave the fewest entries. The attribute is zero if there is none.
func (q *Query) narrowest() (attribute, string) {
	if name, found := q.exactField(NameField); found {
		if q.Namespace != "" {
			return attribute{kind: keyAttribute}, Key(q.Namespace, name)
		}
		return attribute{fieldAttribute, NameField}, name
	}
	if node, found := q.exactField(nodeField); found && q.ReadField == nil {
		return nodeAttribute(), node
	}
	if q.Labels != nil {
		requirements, _ := q.Labels.Requirements()
		for _, r := range requirements {
			op, values := r.Operator(), r.ValuesUnsorted()
			if len(values) == 1 && (op == selection.Equals || op == selection.DoubleEquals || op == selection.In) {
				return attribute{labelAttribute, r.Key()}, values[0]
			}
		}
	}
	if q.Namespace != "" {
		return attribute{fieldAttribute, NamespaceField}, q.Namespace
	}
	return attribute{}, ""
}

func (q *Query) exactField(name string) (string, bool) {
	if q.Fields == nil {
		return "", false
	}
	return q.Fields.RequiresExactMatch(name)
}
