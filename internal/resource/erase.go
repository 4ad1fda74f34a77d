package resource

import (
	"time"

	"github.com/keelson/keelson/internal/resource/validation"
)

// The verbs work on Object. These adapters let a kind's hooks work on its own type.

func eraseKind[T Object](k Kind[T]) Kind[Object] {
	erased := Kind[Object]{
		Default:                eraseEdit(k.Default),
		Begin:                  eraseBegin(k.Begin),
		PrepareCreate:          eraseSingle(k.PrepareCreate),
		PrepareUpdate:          erasePair(k.PrepareUpdate),
		Generation:             eraseCompare(k.Generation),
		Validate:               eraseSingle(k.Validate),
		ValidateUpdate:         erasePair(k.ValidateUpdate),
		Warn:                   eraseCompare(k.Warn),
		ChangesOnRead:          eraseRead(k.ChangesOnRead),
		Decorate:               eraseEdit(k.Decorate),
		Canonicalize:           eraseEdit(k.Canonicalize),
		ResetFields:            k.ResetFields,
		AbbreviateForTracking:  eraseCopy(k.AbbreviateForTracking),
		CreateOnUpdate:         k.CreateOnUpdate,
		RequireResourceVersion: k.RequireResourceVersion,
		Deletion:               eraseDeletion(k.Deletion),
		FieldAliases:           k.FieldAliases,
		UnknownField:           k.UnknownField,
		RowConditions:          eraseRead(k.RowConditions),
		RowOrder:               eraseCompare(k.RowOrder),
		Source:                 eraseSource(k.Source),
	}
	erased.GenerationSeesGated = k.GenerationSeesGated
	if k.Authorize != nil {
		erased.Authorize = func(req *Request, obj, old Object) error { return k.Authorize(req, obj.(T), orNil[T](old)) }
	}
	if k.ValidateWithLookup != nil {
		erased.ValidateWithLookup = func(f validation.Field, req *Request, obj, old Object) {
			k.ValidateWithLookup(f, req, obj.(T), orNil[T](old))
		}
	}
	for _, field := range k.Fields {
		erased.Fields = append(erased.Fields, Field[Object]{field.Name, eraseRead(field.Value)})
	}
	for _, column := range k.Columns {
		erased.Columns = append(erased.Columns, Column[Object]{
			Definition: column.Definition,
			Cell:       func(obj Object, now time.Time) any { return column.Cell(obj.(T), now) },
		})
	}
	return erased
}

func eraseDeletion[T Object](d Deletion[T]) Deletion[Object] {
	erased := Deletion[Object]{
		ReturnsObject:    d.ReturnsObject,
		Refuse:           d.Refuse,
		OrphansByDefault: d.OrphansByDefault,
		NoPolicyWarning:  d.NoPolicyWarning,
		NoDependents:     d.NoDependents,
		Terminate:        eraseEdit(d.Terminate),
		Held:             eraseRead(d.Held),
		After:            eraseSingle(d.After),
	}
	if d.GracePeriod != nil {
		erased.GracePeriod = func(obj Object, asked *int64) int64 { return d.GracePeriod(obj.(T), asked) }
	}
	return erased
}

func eraseScale[T Object](s Scale[T]) *Scale[Object] {
	if s.ReplicasPath == nil {
		s.ReplicasPath = []string{"spec", "replicas"}
	}
	return &Scale[Object]{
		Read:         func(obj Object) (int32, int32, string, error) { return s.Read(obj.(T)) },
		Write:        func(obj Object, wanted int32) error { return s.Write(obj.(T), wanted) },
		ReplicasPath: s.ReplicasPath,
	}
}

func eraseSource[T Object](s *Source[T]) *Source[Object] {
	if s == nil {
		return nil
	}
	return &Source[Object]{
		Get: func(req *Request) (Object, error) { return s.Get(req) },
		List: func(req *Request) ([]Object, error) {
			typed, err := s.List(req)
			objects := make([]Object, len(typed))
			for i, obj := range typed {
				objects[i] = obj
			}
			return objects, err
		},
	}
}

func eraseEdit[T Object](hook func(T)) func(Object) {
	if hook == nil {
		return nil
	}
	return func(obj Object) { hook(obj.(T)) }
}

func eraseCopy[T Object](hook func(T) T) func(Object) Object {
	if hook == nil {
		return nil
	}
	return func(obj Object) Object { return hook(obj.(T)) }
}

func eraseRead[T Object, R any](hook func(T) R) func(Object) R {
	if hook == nil {
		return nil
	}
	return func(obj Object) R { return hook(obj.(T)) }
}

func eraseSingle[T Object, C any](hook func(C, T)) func(C, Object) {
	if hook == nil {
		return nil
	}
	return func(c C, obj Object) { hook(c, obj.(T)) }
}

func erasePair[T Object, C any](hook func(C, T, T)) func(C, Object, Object) {
	if hook == nil {
		return nil
	}
	return func(c C, obj, old Object) { hook(c, obj.(T), old.(T)) }
}

func eraseCompare[T Object, R any](hook func(T, T) R) func(Object, Object) R {
	if hook == nil {
		return nil
	}
	return func(obj, old Object) R { return hook(obj.(T), orNil[T](old)) }
}

func eraseBegin[T Object](hook func(*Request, T, T) (func(Outcome), error)) func(*Request, Object, Object) (func(Outcome), error) {
	if hook == nil {
		return nil
	}
	return func(req *Request, obj, old Object) (func(Outcome), error) { return hook(req, obj.(T), orNil[T](old)) }
}

func orNil[T Object](obj Object) T {
	typed, _ := obj.(T)
	return typed
}
