package validation

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/keelson/keelson/internal/encoding/structwalk"
	"github.com/keelson/keelson/internal/level"
)

// Internal wraps a value of a k8s.io/api type for an error message. kube-apiserver prints such a
// value from its internal type, which has no JSON tags: every field appears, under its Go name.
func Internal(value any) json.Marshaler { return internalValue{value: value} }

type internalValue struct {
	value any
	// level is set by RunAt.
	level level.Level
}

func (v internalValue) MarshalJSON() ([]byte, error) {
	p := internalPrinter{release: v.level.Release()}
	p.value(reflect.ValueOf(v.value))
	return p.Bytes(), p.err
}

type internalPrinter struct {
	bytes.Buffer
	release level.Release
	err     error
}

func (p *internalPrinter) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Invalid, (kind == reflect.Pointer || kind == reflect.Slice) && v.IsNil():
		p.WriteString("null")
	case kind == reflect.Pointer:
		p.value(v.Elem())
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		p.WriteByte('[')
		for i := range v.Len() {
			p.separate()
			p.value(v.Index(i))
		}
		p.WriteByte(']')
	case kind == reflect.Struct && isAPIType(v.Type()):
		p.WriteByte('{')
		p.fields(v)
		p.WriteByte('}')
	default:
		p.Write(p.plain(v))
	}
}

func (p *internalPrinter) fields(v reflect.Value) {
	if layout := internalLayout(v.Type().Name()); layout != "" {
		for name := range strings.FieldsSeq(layout) {
			if p.release.Knows(v.Type(), name) {
				p.field(v, name)
			}
		}
		return
	}
	for f := range structwalk.Declared(v.Type()) {
		if p.release.Knows(f.In, f.Name) {
			p.field(v, f.Name)
		}
	}
}

func (p *internalPrinter) field(parent reflect.Value, name string) {
	field, _ := parent.Type().FieldByName(name)
	v := parent.FieldByName(name)
	switch {
	case field.Anonymous && isAPIType(field.Type):
		p.fields(v)
	case field.Anonymous:
		if members := bytes.TrimPrefix(p.plain(v), []byte("{")); len(members) > 1 {
			p.separate()
			p.Write(members[:len(members)-1])
		}
	case parent.Type().Name() == "PodSpec" && name == "SecurityContext" && !v.IsNil():
		// The internal type keeps the host's namespaces in the security context.
		p.key(name)
		p.WriteByte('{')
		for name := range strings.FieldsSeq("HostNetwork HostPID HostIPC ShareProcessNamespace HostUsers") {
			p.field(parent, name)
		}
		p.fields(v.Elem())
		p.WriteByte('}')
	default:
		p.key(name)
		p.value(v)
	}
}

func (p *internalPrinter) key(name string) {
	p.separate()
	p.WriteString(`"` + name + `":`)
}

func (p *internalPrinter) separate() {
	if last := p.Bytes()[p.Len()-1]; last != '{' && last != '[' {
		p.WriteByte(',')
	}
}

func (p *internalPrinter) plain(v reflect.Value) []byte {
	text, err := json.Marshal(v.Interface())
	if err != nil {
		p.err = err
	}
	return text
}

func isAPIType(t reflect.Type) bool { return strings.HasPrefix(t.PkgPath(), "k8s.io/api/") }

// ImmutableInternal is Immutable for a value that errors show as Internal does.
func (f Field) ImmutableInternal(value, old any) {
	if !Equal(value, old) {
		f.Invalid(Internal(value), "field is immutable")
	}
}
