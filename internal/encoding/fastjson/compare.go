package fastjson

import (
	"maps"
	"reflect"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Compare reports whether two structs of one type are equal, if that is known without asking what their parts mean.
// It is not for two spellings of a quantity, an empty list beside none, or the kinds of embedded objects, which are not stored.
func (s Sections) Compare(other Sections) (equal, known bool) {
	if s.plan.typ != other.plan.typ {
		return false, false
	}
	if s.plan.same(s.at, other.at) {
		return true, true
	}
	return false, s.plan.differ(s.at, other.at)
}

func (p *plan) sameBytes(a, b unsafe.Pointer) bool {
	return unsafe.String((*byte)(a), p.size) == unsafe.String((*byte)(b), p.size)
}

// same reports true only if two values have the same JSON.
func (p *plan) same(a, b unsafe.Pointer) bool {
	switch p.valueKind {
	case asString:
		return *(*string)(a) == *(*string)(b)
	case asBool, asInt32, asInt64, asFloat:
		return p.sameBytes(a, b)
	case asPointer, asSlice, asStringMap:
		if *(*unsafe.Pointer)(a) == nil || *(*unsafe.Pointer)(b) == nil {
			return *(*unsafe.Pointer)(a) == *(*unsafe.Pointer)(b)
		}
		return p.sameReferents(a, b)
	}
	switch {
	case p.sameBytes(a, b):
		return true
	case p.valueKind == asStruct:
		for i := range p.fields {
			if f := &p.fields[i]; !f.plan.same(unsafe.Add(a, f.offset), unsafe.Add(b, f.offset)) {
				return false
			}
		}
		return true
	case p.common == resourceListType:
		first, second := *(*corev1.ResourceList)(a), *(*corev1.ResourceList)(b)
		return first != nil && second != nil && maps.EqualFunc(first, second, sameQuantity)
	}
	return reflect.DeepEqual(p.address(a), p.address(b))
}

func sameQuantity(a, b resource.Quantity) bool { return a == b || reflect.DeepEqual(a, b) }

func (p *plan) sameReferents(a, b unsafe.Pointer) bool {
	count := 1
	switch p.valueKind {
	case asStringMap:
		return maps.Equal(*(*map[string]string)(a), *(*map[string]string)(b))
	case asSlice:
		count = lengthOf(a)
		if count != lengthOf(b) {
			return false
		}
	}
	if *(*unsafe.Pointer)(a) == *(*unsafe.Pointer)(b) {
		return true
	}
	for i := range count {
		if !p.elem.same(p.item(a, i), p.item(b, i)) {
			return false
		}
	}
	return true
}

// differ reports true only if two values differ in meaning.
func (p *plan) differ(a, b unsafe.Pointer) bool {
	switch p.valueKind {
	case asString, asBool, asInt32, asInt64:
		return !p.same(a, b)
	case asStringMap:
		return !maps.Equal(*(*map[string]string)(a), *(*map[string]string)(b))
	case asPointer:
		first, second := *(*unsafe.Pointer)(a), *(*unsafe.Pointer)(b)
		return first != second && (first == nil || second == nil || p.elem.differ(first, second))
	case asSlice:
		if lengthOf(a) != lengthOf(b) {
			return true
		}
		for i := range lengthOf(a) {
			if p.elem.differ(p.item(a, i), p.item(b, i)) {
				return true
			}
		}
	case asStruct:
		for i := range p.fields {
			if f := &p.fields[i]; !f.ofTypeMeta && f.plan.differ(unsafe.Add(a, f.offset), unsafe.Add(b, f.offset)) {
				return true
			}
		}
	}
	return false
}

// unstable reports false only if a value would come back as it is from JSON and from protobuf. An empty list
// or map may come back as nil, a quantity in its canonical form, and a set of fields in another order.
func (p *plan) unstable(v unsafe.Pointer) bool {
	switch p.valueKind {
	case asStruct:
		for i := range p.fields {
			if f := &p.fields[i]; f.plan.valueKind >= asBase64 && f.plan.unstable(unsafe.Add(v, f.offset)) {
				return true
			}
		}
		return false
	case asMarshaler:
		return p.common == fieldsType || p.common == quantityType && !isCanonical(*(*resource.Quantity)(v))
	case asGeneric, asGenericMap:
		return true
	}
	return p.valueKind >= asBase64 && *(*unsafe.Pointer)(v) != nil && p.unstableReferent(v)
}

func (p *plan) unstableReferent(v unsafe.Pointer) bool {
	switch {
	case p.valueKind == asPointer:
		return p.elem.unstable(p.item(v, 0)) || p.elem.common == timeType && (*(**metav1.Time)(v)).IsZero()
	case p.isEmpty(v):
		return true
	case p.valueKind == asSlice:
		for i := range lengthOf(v) {
			if p.elem.unstable(p.item(v, i)) {
				return true
			}
		}
	case p.valueKind == asMap:
		member := reflect.New(p.elem.typ)
		for entry := p.at(v).MapRange(); entry.Next(); {
			member.Elem().SetIterValue(entry)
			if p.elem.unstable(member.UnsafePointer()) {
				return true
			}
		}
	}
	return false
}

func isCanonical(q resource.Quantity) bool {
	printed := q // String caches its result in the quantity
	parsed, err := resource.ParseQuantity(printed.String())
	return err == nil && sameQuantity(parsed, q)
}
