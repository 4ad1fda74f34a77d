package fastjson

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"time"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// A commonType is one that most objects have, and that would be costly to reach by reflection or by its own methods.
type commonType uint8

const (
	uncommon commonType = iota
	quantityType
	timeType
	intOrStringType
	fieldsType
	resourceListType
)

func commonTypeOf(t reflect.Type) commonType {
	switch t {
	case reflect.TypeFor[resource.Quantity]():
		return quantityType
	case reflect.TypeFor[metav1.Time]():
		return timeType
	case reflect.TypeFor[intstr.IntOrString]():
		return intOrStringType
	case reflect.TypeFor[metav1.FieldsV1]():
		return fieldsType
	case reflect.TypeFor[corev1.ResourceList]():
		return resourceListType
	}
	return uncommon
}

// own reads a value of the kind asMarshaler.
func (d *decoder) own(p *plan, v unsafe.Pointer, depth int) bool {
	next := d.Peek()
	switch {
	case p.common == timeType && next == '"':
		text, ok := d.text()
		parsed, err := time.Parse(time.RFC3339, text)
		(*metav1.Time)(v).Time = parsed.Local()
		return ok && err == nil
	case p.common == intOrStringType && next == '"':
		text, ok := d.text()
		*(*intstr.IntOrString)(v) = intstr.FromString(text)
		return ok
	case p.common == intOrStringType && next != 'n':
		n, ok := d.Integer()
		*(*intstr.IntOrString)(v) = intstr.FromInt32(int32(n))
		return ok && int64(int32(n)) == n
	}
	raw, ok := d.raw(depth)
	return ok && p.address(v).(json.Unmarshaler).UnmarshalJSON(raw) == nil
}

// raw consumes a value for a type that decodes itself.
func (d *decoder) raw(depth int) (raw []byte, ok bool) {
	next, start := d.Peek(), d.At
	if d.patching && next != '"' {
		// The library would pass the value on in its own spelling.
		_, ok = d.Integer()
		return d.Data[start:d.At], ok && next != '-'
	}
	ok = d.Skip(depth)
	return d.Data[start:d.At], ok
}

func (d *decoder) resourceList(depth int) (corev1.ResourceList, bool) {
	list := corev1.ResourceList{}
	return list, d.Each('{', '}', func() bool {
		name, ok := d.key()
		if !ok {
			return false
		}
		var amount resource.Quantity
		raw, ok := d.raw(depth)
		if !ok || amount.UnmarshalJSON(raw) != nil {
			return false
		}
		before := len(list)
		list[corev1.ResourceName(name)] = amount
		return len(list) > before
	})
}

// own writes a value of the kind asMarshaler.
func (e *encoder) own(p *plan, v unsafe.Pointer) {
	switch {
	case p.common == quantityType:
		e.quantity(*(*resource.Quantity)(v))
	case p.common == timeType && !(*metav1.Time)(v).IsZero():
		e.out = append((*metav1.Time)(v).UTC().AppendFormat(append(e.out, '"'), time.RFC3339), '"')
	case p.common == intOrStringType && (*intstr.IntOrString)(v).Type == intstr.Int:
		e.out = strconv.AppendInt(e.out, int64((*intstr.IntOrString)(v).IntVal), 10)
	case p.common == intOrStringType && (*intstr.IntOrString)(v).Type == intstr.String:
		e.text((*intstr.IntOrString)(v).StrVal)
	default:
		e.asMarshaler(p.address(v).(json.Marshaler))
	}
}

// quantity takes a copy, since String caches its result in the quantity.
func (e *encoder) quantity(q resource.Quantity) { e.text(q.String()) }

func (e *encoder) resourceList(list corev1.ResourceList) {
	names := make([]corev1.ResourceName, 0, 8)
	for name := range list {
		names = append(names, name)
	}
	slices.Sort(names)
	e.out = append(e.out, '{')
	for _, name := range names {
		e.text(string(name))
		e.out = append(e.out, ':')
		e.quantity(list[name])
		e.out = append(e.out, ',')
	}
	e.end('}')
}
