package codec

import (
	"cmp"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/encoding/fastjson"
	"github.com/keelson/keelson/internal/encoding/structwalk"
)

// Options say how one release of the API departs from the Go types that are linked.
type Options struct {
	// Knows reports whether the release has a struct's field, given by its Go name. The default is that it has all.
	Knows func(in reflect.Type, field string) bool
	// NullDevices makes a ResourceSlice without devices say so, which its Go type no longer does.
	NullDevices bool
}

// A Codec reads and writes the objects of one release. It is safe for concurrent use.
//
// The package's Decode, DecodeFast and MarshalJSON take the Go types as they are. They are for what is alike in every
// release, and for stored objects, which hold no field that their release lacks.
type Codec struct {
	options Options
	fast    fastjson.Codec
	unknown structwalk.Planner
}

// New returns the codec of a release.
func New(options Options) *Codec {
	lacks := func(in reflect.Type, field string) bool { return options.Knows != nil && !options.Knows(in, field) }
	return &Codec{
		options: options,
		fast:    fastjson.Codec{Unknown: lacks},
		unknown: structwalk.Planner{Mark: func(in reflect.Type, field string) string {
			if !lacks(in, field) {
				return ""
			}
			declared, _ := in.FieldByName(field)
			name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
			return cmp.Or(name, field)
		}},
	}
}

// asLinked knows every field of the Go types.
var asLinked = New(Options{})

// Decode is Codec.Decode for the Go types as they are.
func Decode(format Format, body []byte, into runtime.Object) (Decoded, error) {
	return asLinked.Decode(format, body, into)
}

// DecodeFast is Codec.DecodeFast for the Go types as they are.
func DecodeFast(data []byte, into any) bool { return asLinked.DecodeFast(data, into) }

// MarshalJSON is Codec.EncodeJSON for the Go types as they are.
func MarshalJSON(obj runtime.Object) ([]byte, error) { return asLinked.EncodeJSON(obj) }
