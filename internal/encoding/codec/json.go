package codec

import (
	"bytes"
	"reflect"
	"sync"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

var (
	// fast encodes for every release, since fields that one lacks are empty.
	fast    = &asLinked.fast
	scratch = sync.Pool{New: func() any { return new([]byte) }}
)

// DecodeFast reads JSON into the zero value that into points to, if a strict reader
// of the release would find nothing wrong with it. Otherwise it leaves the value zero.
func (c *Codec) DecodeFast(data []byte, into any) bool { return c.fast.Decode(data, into) }

// EncodeJSON encodes obj with the JSON tags that its fields have in the release.
func (c *Codec) EncodeJSON(obj runtime.Object) ([]byte, error) {
	return encodeAs(c.toEncode(obj), bytes.Clone)
}

// ProtobufToJSON returns what MarshalJSON would for the t that a message holds, or nil if that must be decoded first.
func ProtobufToJSON(message []byte, t reflect.Type) []byte {
	buffer := scratch.Get().(*[]byte)
	data, ok := AppendProtobufAsJSON((*buffer)[:0], message, t)
	defer recycle(buffer, data)
	if !ok {
		return nil
	}
	return bytes.Clone(data)
}

// AppendProtobufAsJSON is ProtobufToJSON for those who have a buffer.
func AppendProtobufAsJSON(out, message []byte, t reflect.Type) ([]byte, bool) {
	if t == reflect.TypeFor[resourcev1.ResourceSlice]() {
		return out, false
	}
	return fast.Transcode(out, message, t)
}

// JSONText is EncodeJSON for those who want a string.
func (c *Codec) JSONText(obj runtime.Object) (string, error) {
	return encodeAs(c.toEncode(obj), func(data []byte) string { return string(data) })
}

func encodeAs[T []byte | string](value any, keep func([]byte) T) (T, error) {
	buffer := scratch.Get().(*[]byte)
	data, err := fast.Append((*buffer)[:0], value)
	defer recycle(buffer, data)
	return keep(data), err
}

func recycle(buffer *[]byte, data []byte) {
	const worthReusing = 256 << 10
	if cap(data) <= worthReusing {
		*buffer = data
		scratch.Put(buffer)
	}
}

// toEncode returns what to encode for obj.
func (c *Codec) toEncode(obj runtime.Object) any {
	if generic, ok := obj.(*unstructured.Unstructured); ok {
		return generic.Object
	}
	value, _ := c.Retagged(obj)
	return value
}
