// Package check holds the small validators that every kind's rules share.
//
// A rule is a call on a [Field], which knows its path and collects the errors:
//
//	spec := f.Child("spec")
//	spec.Child("replicas").NonNegative(int64(replicas))
//	if name == "" {
//		spec.Child("name").Required("")
//	}
package check

import (
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A Field is one place in an object under validation.
type Field struct {
	path *field.Path
	errs *field.ErrorList
}

// Run calls rules with the root of an object and returns what they found.
func Run(rules func(root Field)) field.ErrorList {
	var errs field.ErrorList
	rules(Field{errs: &errs})
	return errs
}

// Child returns the field at the given names below f.
func (f Field) Child(name string, more ...string) Field {
	return Field{f.path.Child(name, more...), f.errs}
}

// Index returns an element of the list at f.
func (f Field) Index(i int) Field { return Field{f.path.Index(i), f.errs} }

// Key returns an entry of the map at f.
func (f Field) Key(key string) Field { return Field{f.path.Key(key), f.errs} }

// Root returns the root of the object that f is in.
func (f Field) Root() Field { return Field{errs: f.errs} }

// Path returns f's path, for library validators. Pass their result to Add.
func (f Field) Path() *field.Path { return f.path }

// Add records errors that already have their paths.
func (f Field) Add(errs ...*field.Error) { *f.errs = append(*f.errs, errs...) }

// Count returns how many errors the whole object has so far.
func (f Field) Count() int { return len(*f.errs) }

// Required records that f is missing.
func (f Field) Required(detail string) { f.Add(field.Required(f.path, detail)) }

// Invalid records that f has a bad value.
func (f Field) Invalid(value any, detail string) { f.Add(field.Invalid(f.path, value, detail)) }

// Forbidden records that f may not be set, or not be changed.
func (f Field) Forbidden(detail string) { f.Add(field.Forbidden(f.path, detail)) }

// Duplicate records that f repeats a value that must be unique.
func (f Field) Duplicate(value any) { f.Add(field.Duplicate(f.path, value)) }

// NotFound records that f refers to something that is absent.
func (f Field) NotFound(value any) { f.Add(field.NotFound(f.path, value)) }

// NotSupported records that f has none of the supported values.
func (f Field) NotSupported(value any, supported ...string) {
	f.Add(field.NotSupported(f.path, value, supported))
}

// TooLong records that f is longer than limit bytes.
func (f Field) TooLong(limit int) { f.Add(field.TooLong(f.path, "", limit)) }

// TooMany records that f has more than limit items.
func (f Field) TooMany(count, limit int) { f.Add(field.TooMany(f.path, count, limit)) }

// Problems records each complaint of a library validator and reports whether there was none.
func (f Field) Problems(value any, complaints []string) bool {
	for _, complaint := range complaints {
		f.Invalid(value, complaint)
	}
	return len(complaints) == 0
}
