package resource

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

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
		return "", apierrors.NewBadRequest(fmt.Sprintf("%q is not a known field selector: only %q, %q", name, mvcc.NameField, mvcc.NamespaceField))
	}
	return "", apierrors.NewBadRequest(fmt.Sprintf(cmp.Or(rules.UnknownField, "field label not supported: %s"), name))
}

// FieldReader returns how a selector reads the fields that are not in an entry's header, or nil if all are there.
func (r *Resource) FieldReader(ctx context.Context) func(entry *Entry, name string) (string, error) {
	if r.dynamic == nil {
		return nil
	}
	return func(entry *Entry, name string) (string, error) { return r.readField(ctx, entry, name) }
}

// readField returns a custom resource's selectable field. The entry is decoded only if it is not served as it is.
func (r *Resource) readField(ctx context.Context, entry *Entry, name string) (string, error) {
	data := entry.Data()
	if !r.Verbatim(entry) {
		obj, err := r.Object(ctx, entry)
		if err == nil {
			data, err = json.Marshal(obj)
		}
		if err != nil {
			return "", err
		}
	}
	value, found := jsonscan.Value(data, strings.Split(name, ".")...)
	if !found || string(value) == "null" {
		return "", nil
	}
	text := string(value)
	if value[0] == '"' {
		err := json.Unmarshal(value, &text)
		return text, err
	}
	return text, nil
}
