package resource

import (
	"context"
	"reflect"

	"github.com/keelson/keelson/internal/encoding/codec"
)

// An Encoding turns a resource's objects into stored bytes and back. The bytes are
// protobuf without an envelope, or JSON.
type Encoding struct {
	Encode func(ctx context.Context, obj Object) ([]byte, error)
	// Decode takes many at once, so that a conversion webhook is called once for a list.
	Decode func(ctx context.Context, stored [][]byte) ([]Object, error)
	// SchemaID is stored with the bytes. Unless Converts is set, bytes of the
	// resource's own SchemaID are served as they are, and never decoded for a read.
	SchemaID string
	Converts bool
	// CacheEpoch changes whenever Decode might give another result, which voids cached encodings.
	CacheEpoch string
	// Protobuf says that the stored bytes are not JSON, and PlainProtobuf that Decode is protobuf's Unmarshal and nothing more.
	Protobuf, PlainProtobuf bool
}

func protobufEncoding(structType reflect.Type) Encoding {
	return Encoding{
		Protobuf:      true,
		PlainProtobuf: true,
		Encode:        func(_ context.Context, obj Object) ([]byte, error) { return codec.MarshalProtobuf(obj.(codec.Message)) },
		Decode: func(_ context.Context, stored [][]byte) ([]Object, error) {
			objects := make([]Object, len(stored))
			for i, data := range stored {
				objects[i] = reflect.New(structType).Interface().(Object)
				if err := objects[i].(codec.Message).Unmarshal(data); err != nil {
					return nil, err
				}
			}
			return objects, nil
		},
	}
}

// ProtobufEncoding returns the default encoding, with a step after decoding that restores what protobuf cannot hold.
func ProtobufEncoding[T Object](restore func(obj T)) Encoding {
	encoding := protobufEncoding(structOf[T]())
	decode := encoding.Decode
	encoding.PlainProtobuf = false
	encoding.Decode = func(ctx context.Context, stored [][]byte) ([]Object, error) {
		objects, err := decode(ctx, stored)
		for _, obj := range objects {
			restore(obj.(T))
		}
		return objects, err
	}
	return encoding
}

func convertedEncoding[T, Stored Object](first *Resource, toStored func(T) Stored, fromStored func(Stored) T) Encoding {
	inner := first.Storage.Encoding
	return Encoding{
		Encode: func(ctx context.Context, obj Object) ([]byte, error) {
			return inner.Encode(ctx, toStored(obj.(T)))
		},
		Decode: func(ctx context.Context, stored [][]byte) ([]Object, error) {
			objects, err := inner.Decode(ctx, stored)
			for i, obj := range objects {
				first.Default(obj) // it may have been stored without its defaults
				objects[i] = fromStored(obj.(Stored))
			}
			return objects, err
		},
		SchemaID: inner.SchemaID,
		Converts: true,
	}
}
