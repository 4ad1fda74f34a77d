package mvcc

import (
	"reflect"
	"time"
)

// Memo returns the V that was derived from an entry before, or else derives and caches it.
// There is one for each type V; all callers share it and none may change it.
// All that it points to is counted in the store's budget, and it may be evicted and derived again.
func Memo[V any](e *Entry, derive func() (V, error)) (V, error) {
	isV := func(c *cacheContent) bool {
		_, is := c.value.(V)
		return is
	}
	if content := e.cached(isV); content != nil {
		return content.value.(V), nil
	}
	value, err := derive()
	content := &cacheContent{value: value}
	if err != nil || e.cache == nil || content.value == nil {
		return value, err
	}
	content.bytes = sizer{}.behind(reflect.ValueOf(&value))
	return e.cache.add(e, content, isV).value.(V), nil
}

// A sizer estimates the memory of a value. It holds the pointers that it has followed.
type sizer map[uintptr]struct{}

// behind returns the bytes that a value points to, directly or not.
func (s sizer) behind(v reflect.Value) (bytes int64) {
	switch v.Kind() {
	case reflect.String:
		return int64(v.Len())
	case reflect.Pointer:
		if _, seen := s[v.Pointer()]; seen || v.IsNil() {
			return 0
		}
		s[v.Pointer()] = struct{}{}
		return s.whole(v.Elem())
	case reflect.Interface:
		if !v.IsNil() {
			return s.whole(v.Elem())
		}
	case reflect.Slice:
		bytes = int64(v.Cap()) * int64(v.Type().Elem().Size())
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return bytes
		}
		for i := range v.Len() {
			bytes += s.behind(v.Index(i))
		}
	case reflect.Map:
		if v.IsNil() {
			return 0
		}
		// A map has room for eight pairs at least, and on average for half as many again as it holds.
		const header = 48
		bytes = header + int64(max(8, v.Len()*3/2))*int64(v.Type().Key().Size()+v.Type().Elem().Size()+1)
		for key, value := range v.Seq2() {
			bytes += s.behind(key) + s.behind(value)
		}
	case reflect.Struct:
		return s.behindFields(v)
	}
	return bytes
}

func (s sizer) whole(v reflect.Value) int64 { return int64(v.Type().Size()) + s.behind(v) }

func (s sizer) behindFields(v reflect.Value) (bytes int64) {
	if v.Type() == reflect.TypeFor[Entry]() || v.Type() == reflect.TypeFor[time.Time]() {
		return 0 // an entry is counted by its store, and a time zone is shared
	}
	for i := range v.NumField() {
		field := v.Field(i)
		if field.Kind() == reflect.Struct && field.Type().PkgPath() == "sync" {
			break // what a lock guards cannot be read here
		}
		if field.Type().PkgPath() != "sync/atomic" {
			bytes += s.behind(field)
		}
	}
	return bytes
}
