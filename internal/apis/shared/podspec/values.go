package podspec

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/resource/validation"
)

// These validators take a parent and a name, so that a valid value costs no path.

// choice requires one of the supported values, and calls an empty one missing.
func choice[S ~string](f validation.Field, name string, value S, supported ...S) {
	switch {
	case slices.Contains(supported, value):
	case value == "":
		f.Child(name).Required("")
	default:
		f.Add(field.NotSupported(f.Path().Child(name), value, supported))
	}
}

// optional applies a rule to a value that is not empty.
func optional(f validation.Field, name, value string, rule func(validation.Field, string) bool) {
	if value != "" {
		rule(f.Child(name), value)
	}
}

// required applies a rule to a value that must not be empty, and reports whether it passed.
func required(f validation.Field, name, value string, rule func(validation.Field, string) bool) bool {
	return present(f, name, value) && rule(f.Child(name), value)
}

func present(f validation.Field, name, value string) bool {
	return value != "" || f.Child(name).Present(value)
}

func nonNegative(f validation.Field, name string, value int32) {
	if value < 0 {
		f.Child(name).NonNegative(int64(value))
	}
}

// A set notes the values met so far. Most are small, so they begin without a map.
type set[T comparable] struct {
	few  [8]T
	size int
	more map[T]struct{}
}

func (s *set[T]) has(value T) bool {
	if slices.Contains(s.few[:s.size], value) {
		return true
	}
	_, found := s.more[value]
	return found
}

// add reports whether the value is new.
func (s *set[T]) add(value T) bool {
	switch {
	case s.has(value):
		return false
	case s.size < len(s.few):
		s.few[s.size] = value
		s.size++
	case s.more == nil:
		s.more = map[T]struct{}{value: {}}
	default:
		s.more[value] = struct{}{}
	}
	return true
}
