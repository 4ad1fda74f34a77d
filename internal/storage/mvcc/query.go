package mvcc

import (
	"strings"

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
	value, _ := attribute{field: true, name: name}.of(f.entry)
	return value
}

// narrowest returns an attribute and the value that it has in every match,
// choosing the one likely to leave the fewest entries.
func (q *Query) narrowest() (a attribute, value string, found bool) {
	if value, found := q.exactField(NameField); found {
		return attribute{true, NameField}, value, true
	}
	if value, found := q.exactField(nodeField); found && q.ReadField == nil {
		return attribute{true, nodeField}, value, true
	}
	if q.Labels != nil {
		requirements, _ := q.Labels.Requirements()
		for _, r := range requirements {
			op, values := r.Operator(), r.ValuesUnsorted()
			if len(values) == 1 && (op == selection.Equals || op == selection.DoubleEquals || op == selection.In) {
				return attribute{false, r.Key()}, values[0], true
			}
		}
	}
	return attribute{}, "", false
}

func (q *Query) exactField(name string) (string, bool) {
	if q.Fields == nil {
		return "", false
	}
	return q.Fields.RequiresExactMatch(name)
}

// A Window picks a page of a list. The zero value is all of the latest revision.
type Window struct {
	// Revision must not be above the store's.
	Revision int64
	// From is the least key to return.
	From  string
	Limit int
}

// A Page is a list, or part of one, in the order of keys.
type Page struct {
	Entries  []*Entry
	Revision int64
	// More says that the limit was reached before the last key.
	More bool
	// Remaining is how many objects come after the page, if the query has no selector.
	Remaining int64
}

// List returns the entries that a query selects, or ErrCompacted.
func (s *Store) List(q Query, w Window) (Page, error) {
	s.mu.Lock()
	c := s.collection(q.Collection)
	page := Page{Revision: w.Revision}
	if w.Revision == 0 {
		page.Revision = s.Revision()
	} else if w.Revision < s.compactRevisionOf(c) {
		s.mu.Unlock()
		return Page{}, ErrCompacted
	}
	entries := c.at(page.Revision)
	candidates, value := entries, ""
	a, exact, narrowed := q.narrowest()
	oneKey := narrowed && q.Namespace != "" && a == attribute{true, NameField}
	if narrowed && !oneKey && c.unreadable == 0 && c.changed.Load() <= page.Revision {
		if index := c.indexBy(a, s.options.Now()); index != nil {
			candidates, value = index.items.Clone(), exact
		}
	}
	s.mu.Unlock()

	prefix, from := Key(q.Namespace, ""), w.From
	if oneKey {
		from = max(from, prefix+exact)
	}
	var err error
	ascend(candidates, value, prefix, from, func(e *Entry) bool {
		if oneKey && e.Key != prefix+exact {
			return false
		}
		var matches bool
		matches, err = q.confirm(e)
		if matches {
			page.Entries = append(page.Entries, e)
		}
		return err == nil && !oneKey && (w.Limit <= 0 || len(page.Entries) < w.Limit)
	})
	if w.Limit > 0 && len(page.Entries) == w.Limit && !oneKey {
		counting := !q.Selective()
		ascend(entries, "", prefix, page.Entries[w.Limit-1].Key+"\x00", func(*Entry) bool {
			page.More = true
			if counting {
				page.Remaining++
			}
			return counting
		})
	}
	return page, err
}

// ascend visits the items with a value whose keys have the prefix and are not below from.
func ascend(items *tree, value, prefix, from string, visit func(*Entry) bool) {
	items.AscendGreaterOrEqual(item{value: value, key: max(prefix, from)}, func(it item) bool {
		return it.value == value && strings.HasPrefix(it.key, prefix) && visit(it.entry)
	})
}
