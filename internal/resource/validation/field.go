// Package validation holds the small validators that every kind's rules share.
//
// A rule is a call on a [Field], which knows its path and collects the errors:
//
//	spec := f.Child("spec")
//	spec.Child("replicas").NonNegative(int64(replicas))
//	if name == "" {
//		spec.Child("name").Required("")
//	}
package validation

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/level"
)

// A Field is one place in an object under validation. It is valid until its Run returns.
type Field struct {
	run *run
	// at is an index of the run's steps. The root has none.
	at int
}

// A run notes how each place was reached, so that a path is built only for an error.
type run struct {
	level level.Level
	errs  field.ErrorList
	steps []step
}

type step struct {
	from int
	// A child has a name, and the others an index or a key.
	kind  byte
	index int
	name  string
}

const rootStep = -1

var runs = sync.Pool{New: func() any { return new(run) }}

// Run is RunAt for what is checked alike at every level, such as a configuration file.
func Run(rules func(root Field)) field.ErrorList { return RunAt(level.Level{}, rules) }

// RunAt calls rules with the root of an object and returns what they found.
func RunAt(l level.Level, rules func(root Field)) field.ErrorList {
	const worthReusing = 4096
	r := runs.Get().(*run)
	r.level = l
	rules(Field{r, rootStep})
	errs := r.errs
	r.errs, r.steps = nil, r.steps[:0]
	if cap(r.steps) <= worthReusing {
		runs.Put(r)
	}
	for _, err := range errs {
		err.Detail = Reworded(l, err.Detail)
		if value, ok := err.BadValue.(internalValue); ok {
			err.BadValue = internalValue{value.value, l}
		}
	}
	return errs
}

// Level returns the level at which the object is validated.
func (f Field) Level() level.Level { return f.run.level }

// Enabled reports whether a feature gate is on.
func (f Field) Enabled(gate level.Gate) bool { return f.run.level.Enabled(gate) }

// Passes reports whether rules find nothing wrong, at f's level. It records no errors.
func (f Field) Passes(rules func(root Field)) bool { return len(RunAt(f.run.level, rules)) == 0 }

func (f Field) then(next step) Field {
	next.from = f.at
	f.run.steps = append(f.run.steps, next)
	return Field{f.run, len(f.run.steps) - 1}
}

// Child returns the field at the given names below f.
func (f Field) Child(name string, more ...string) Field {
	f = f.then(step{kind: '.', name: name})
	for _, name := range more {
		f = f.then(step{kind: '.', name: name})
	}
	return f
}

// Index returns an element of the list at f.
func (f Field) Index(i int) Field { return f.then(step{kind: 'i', index: i}) }

// Key returns an entry of the map at f.
func (f Field) Key(key string) Field { return f.then(step{kind: 'k', name: key}) }

// Root returns the root of the object that f is in.
func (f Field) Root() Field { return Field{f.run, rootStep} }

// Path returns f's path, for library validators. Pass their result to Add.
func (f Field) Path() *field.Path {
	if f.at == rootStep {
		return nil
	}
	last := f.run.steps[f.at]
	from := (Field{f.run, last.from}).Path()
	switch last.kind {
	case 'i':
		return from.Index(last.index)
	case 'k':
		return from.Key(last.name)
	default:
		return from.Child(last.name)
	}
}

// Add records errors that already have their paths.
func (f Field) Add(errs ...*field.Error) { f.run.errs = append(f.run.errs, errs...) }

// Count returns how many errors the whole object has so far.
func (f Field) Count() int { return len(f.run.errs) }

// Required records that f is missing.
func (f Field) Required(detail string) { f.Add(field.Required(f.Path(), detail)) }

// Invalid records that f has a bad value.
func (f Field) Invalid(value any, detail string) { f.Add(field.Invalid(f.Path(), value, detail)) }

// Forbidden records that f may not be set, or not be changed.
func (f Field) Forbidden(detail string) { f.Add(field.Forbidden(f.Path(), detail)) }

// Duplicate records that f repeats a value that must be unique.
func (f Field) Duplicate(value any) { f.Add(field.Duplicate(f.Path(), value)) }

// NotFound records that f refers to something that is absent.
func (f Field) NotFound(value any) { f.Add(field.NotFound(f.Path(), value)) }

// NotSupported records that f has none of the supported values.
func (f Field) NotSupported(value any, supported ...string) {
	f.Add(field.NotSupported(f.Path(), value, supported))
}

// TooLong records that f is longer than limit bytes.
func (f Field) TooLong(limit int) { f.Add(field.TooLong(f.Path(), "", limit)) }

// TooMany records that f has more than limit items.
func (f Field) TooMany(count, limit int) { f.Add(field.TooMany(f.Path(), count, limit)) }

// Problems records each complaint of a library validator and reports whether there was none.
func (f Field) Problems(value any, complaints []string) bool {
	for _, complaint := range complaints {
		f.Invalid(value, complaint)
	}
	return len(complaints) == 0
}
