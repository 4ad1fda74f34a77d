package codec

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/encoding/fastjson"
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

// WithSections returns a copy of a Go object whose named top-level fields are content's, which has no others.
// It returns nil if DecodeFast would refuse content.
func (c *Codec) WithSections(obj runtime.Object, names []string, content map[string]any) runtime.Object {
	shallow := reflect.New(reflect.TypeOf(obj).Elem())
	shallow.Elem().Set(reflect.ValueOf(obj).Elem())
	rest := shallow.Interface().(runtime.Object)
	sections, ok := sectionsOf(rest)
	if !ok {
		return nil
	}
	sections.Clear(names)
	buffer := scratch.Get().(*[]byte)
	data, err := fast.Append((*buffer)[:0], content)
	defer recycle(buffer, data)
	obj = rest.DeepCopyObject()
	if err != nil || !c.fast.Decode(data, obj) {
		return nil
	}
	return obj
}

// DifferingText is JSONText for two Go objects of one type, without the top-level fields that are the same in both.
func DifferingText(a, b runtime.Object) (textA, textB string, ok bool) {
	sectionsA, okA := sectionsOf(a)
	sectionsB, okB := sectionsOf(b)
	if !okA || !okB {
		return "", "", false
	}
	names, buffer := sectionsA.Differences(sectionsB), scratch.Get().(*[]byte)
	data, okA := sectionsA.Append((*buffer)[:0], names)
	split := len(data)
	data, okB = sectionsB.Append(data, names)
	defer recycle(buffer, data)
	return string(data[:split]), string(data[split:]), okA && okB
}
