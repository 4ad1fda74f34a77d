package codec

import (
	"bytes"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/encoding/fastjson"
	"github.com/keelson/keelson/internal/observability/fastpath"
)

// sectionsOf refuses the types that may be Retagged.
func sectionsOf(obj runtime.Object) (fastjson.Sections, bool) {
	if mayBeRetagged(obj) {
		return fastjson.Sections{}, false
	}
	return fast.SectionsOf(obj)
}

// DecodeSections returns the named top-level fields of a Go object as generic JSON.
func DecodeSections(obj runtime.Object, names []string) (content map[string]any, ok bool) {
	sections, ok := sectionsOf(obj)
	if !ok {
		return nil, false
	}
	buffer := scratch.Get().(*[]byte)
	data, ok := sections.Append((*buffer)[:0], names)
	defer recycle(buffer, data)
	ok = ok && fast.Decode(data, &content)
	return content, ok
}

// copyWithout returns a deep copy of a Go object whose named top-level fields are zero, or nil if it has no sections.
func copyWithout(obj runtime.Object, names []string) runtime.Object {
	shallow := reflect.New(reflect.TypeOf(obj).Elem())
	shallow.Elem().Set(reflect.ValueOf(obj).Elem())
	rest := shallow.Interface().(runtime.Object)
	sections, ok := sectionsOf(rest)
	if !ok {
		return nil
	}
	sections.Clear(names)
	return rest.DeepCopyObject()
}

// WithSections returns a copy of a Go object whose named top-level fields are content's, which has no others.
// It returns nil if DecodeFast would refuse content.
func (c *Codec) WithSections(obj runtime.Object, names []string, content map[string]any) runtime.Object {
	obj = copyWithout(obj, names)
	if obj == nil {
		return nil
	}
	buffer := scratch.Get().(*[]byte)
	data, err := fast.Append((*buffer)[:0], content)
	defer recycle(buffer, data)
	if err != nil || !c.fast.Decode(data, obj) {
		return nil
	}
	return obj
}

// Patched returns a copy of a Go object that a strategic merge patch has changed, or nil unless the patch is flawless and usual.
// The copy shares the memory of the named top-level fields, unless the patch has them.
func (c *Codec) Patched(old runtime.Object, patch []byte, shared []string) runtime.Object {
	if slices.ContainsFunc(shared, func(name string) bool { return bytes.Contains(patch, []byte(name+`"`)) }) {
		shared = nil
	}
	obj := copyWithout(old, shared)
	if obj == nil || !c.fast.Patch(patch, obj) {
		return nil
	}
	from, _ := sectionsOf(old)
	to, _ := sectionsOf(obj)
	to.Share(shared, from)
	return obj
}

// Compare reports whether two pointers lead to structs that are equal in meaning, if that is plain to see.
func Compare(a, b any) (equal, known bool) {
	sectionsA, okA := fast.SectionsOf(a)
	sectionsB, okB := fast.SectionsOf(b)
	known = fastpath.Compare.Try(func() (ok bool) {
		if okA && okB {
			equal, ok = sectionsA.Compare(sectionsB)
		}
		return ok
	})
	return equal, known
}

// A Difference is the top-level fields in which a Go object differs from an older one of its type.
type Difference struct {
	old, now fastjson.Sections
	names    []string
	// retagged says that the fields' JSON may depend on the release.
	retagged bool
}

// DifferenceOf returns how now differs from old, unless their type is left to the libraries.
func DifferenceOf(old, now runtime.Object) (d Difference, ok bool) {
	var okOld, okNow bool
	d.old, okOld = fast.SectionsOf(old)
	d.now, okNow = fast.SectionsOf(now)
	if !okOld || !okNow {
		return Difference{}, false
	}
	d.names, d.retagged = d.old.Differences(d.now), mayBeRetagged(now)
	return d, true
}

// Unstable reports false only if the new fields would come back from the store as they are.
func (d Difference) Unstable() bool { return d.now.Unstable(d.names) }

// Texts is JSONText for both objects, with only the fields that differ.
func (d Difference) Texts() (old, now string, ok bool) {
	if d.retagged {
		return "", "", false
	}
	buffer := scratch.Get().(*[]byte)
	data, okOld := d.old.Append((*buffer)[:0], d.names)
	split := len(data)
	data, okNow := d.now.Append(data, d.names)
	defer recycle(buffer, data)
	both := string(data)
	return both[:split], both[split:], okOld && okNow
}
