package codec

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/observability/fastpath"
)

const protobufMagic = "k8s\x00"

// envelopeTail is the envelope's empty content encoding and content type.
const envelopeTail = "\x1a\x00\x22\x00"

// A Message is a value with a protobuf encoding.
type Message interface {
	Marshal() ([]byte, error)
	Unmarshal(data []byte) error
}

// AppendEnvelope appends an object's protobuf inside the envelope that names its kind.
func AppendEnvelope(out []byte, kind schema.GroupVersionKind, raw []byte) []byte {
	return AppendEnvelopeTail(append(AppendEnvelopeHead(out, kind, len(raw)), raw...))
}

// AppendEnvelopeHead appends what comes before an object of the given size.
func AppendEnvelopeHead(out []byte, kind schema.GroupVersionKind, size int) []byte {
	apiVersion := kind.GroupVersion().String()
	out = append(out, protobufMagic...)
	out = AppendDelimiter(out, 1, DelimitedSize(len(apiVersion))+DelimitedSize(len(kind.Kind)))
	out = append(AppendDelimiter(out, 1, len(apiVersion)), apiVersion...)
	out = append(AppendDelimiter(out, 2, len(kind.Kind)), kind.Kind...)
	return AppendDelimiter(out, 2, size)
}

// AppendEnvelopeTail appends what comes after the object.
func AppendEnvelopeTail(out []byte) []byte { return append(out, envelopeTail...) }

// OpenEnvelope returns the kind that an envelope names and the protobuf inside it.
func OpenEnvelope(data []byte) (runtime.TypeMeta, []byte, error) {
	inner, found := bytes.CutPrefix(data, []byte(protobufMagic))
	switch {
	case len(data) == 0:
		return runtime.TypeMeta{}, nil, errors.New("empty data")
	case !found:
		return runtime.TypeMeta{}, nil, fmt.Errorf(
			"provided data does not appear to be a protobuf message, expected prefix %v", []byte(protobufMagic))
	case len(inner) == 0:
		return runtime.TypeMeta{}, nil, errors.New("empty body")
	}
	var envelope runtime.Unknown
	err := envelope.Unmarshal(inner)
	return envelope.TypeMeta, envelope.Raw, err
}

// AppendField appends a length-delimited field with a number below 16.
func AppendField(out []byte, number int, value []byte) []byte {
	return append(AppendDelimiter(out, number, len(value)), value...)
}

// EditFields returns a copy of a message in which each length-delimited field with a number is
// what edit makes of it. nil removes the field. From anything malformed on, the rest is kept as it is.
func EditFields(message []byte, number int, edit func(value []byte) []byte) (edited []byte) {
	for len(message) > 0 {
		found, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		if int(found) != number || kind != protowire.BytesType {
			edited = append(edited, message[:size]...)
		} else if value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(found):size]); value != nil {
			value = edit(value)
			if value != nil {
				edited = AppendField(edited, number, value)
			}
		}
		message = message[size:]
	}
	return append(edited, message...)
}

// FieldSize returns how many bytes AppendField adds.
func FieldSize(value []byte) int { return DelimitedSize(len(value)) }

// AppendNestedField appends a field that holds a message with one field.
func AppendNestedField(out []byte, outer, inner int, value []byte) []byte {
	return AppendField(AppendDelimiter(out, outer, FieldSize(value)), inner, value)
}

// NestedFieldSize returns how many bytes AppendNestedField adds.
func NestedFieldSize(value []byte) int { return DelimitedSize(FieldSize(value)) }

// AppendDelimiter appends what comes before a value of a size in a field.
func AppendDelimiter(out []byte, number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(out, protowire.Number(number), protowire.BytesType), uint64(size))
}

// DelimitedSize is FieldSize for a value of a size.
func DelimitedSize(size int) int { return 1 + protowire.SizeBytes(size) }

// MarshalProtobuf is a message's Marshal, without the pass that measures it if it is small.
func MarshalProtobuf(message Message) ([]byte, error) {
	if sized, ok := message.(sizedMarshaler); ok {
		if data := marshalSmall(sized); data != nil {
			return data, nil
		}
	}
	return message.Marshal()
}

// A sizedMarshaler writes itself backwards from the end of a buffer, and panics if it reaches the start.
type sizedMarshaler interface {
	MarshalToSizedBuffer(buffer []byte) (size int, err error)
}

var smallMessages = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// marshalSmall returns nil for a message that does not fit, or that fails otherwise: Marshal will do so again.
func marshalSmall(message sizedMarshaler) (data []byte) {
	buffer := smallMessages.Get().(*[32 << 10]byte)
	defer smallMessages.Put(buffer)
	defer func() { _ = recover() }()
	size, err := message.MarshalToSizedBuffer(buffer[:])
	if err != nil {
		return nil
	}
	return bytes.Clone(buffer[len(buffer)-size:])
}

// UnmarshalFast is Unmarshal for a zero message that will not be kept for long, since its strings share memory.
// If it reports false, the message is worthless.
func UnmarshalFast(data []byte, into runtime.Object) bool {
	return fastpath.ProtobufDecode.Try(func() bool { return fast.Unmarshal(data, into) })
}
