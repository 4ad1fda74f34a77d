package fastjson

import (
	"bytes"
	"reflect"
	"slices"
	"strconv"
	"unsafe"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
)

// A strategy is how a strategic merge patch changes a field, by the field's tags.
type strategy uint8

const (
	unknownStrategy strategy = iota
	// usualStrategy merges structs and maps, and replaces all else.
	usualStrategy
	replaceStrategy
	// mergeStrategy also merges a list, by its items' key.
	mergeStrategy
)

func strategyOf(tag reflect.StructTag) strategy {
	switch tag.Get("patchStrategy") {
	case "", "retainKeys":
		return usualStrategy
	case "replace":
		return replaceStrategy
	case "merge", "merge,retainKeys":
		return mergeStrategy
	}
	return unknownStrategy
}

const (
	orderDirective = "$setElementOrder/"
	// maxMergedItems bounds the searches for keys.
	maxMergedItems = 256
)

// Patch applies a strategic merge patch to the struct that into points to. The result is what the library
// makes of the struct's generic form, converted back. Patch knows one directive, $setElementOrder, and
// gives up on the others, on merged lists of scalars, and on all that Decode would. Then the struct is worthless.
func (c *Codec) Patch(patch []byte, into any) bool {
	s, ok := c.SectionsOf(into)
	d := decoder{Scanner: jsonscan.Scanner{Data: patch}, patching: true}
	return ok && d.patchStruct(s.plan, s.at, 0) && d.Peek() == 0 && d.At == len(patch)
}

// A listPatch says where in a patch a merged list's items and its order begin, if it has them.
type listPatch struct {
	field        *field
	items, order int
}

func (d *decoder) patchStruct(p *plan, v unsafe.Pointer, depth int) bool {
	var lists []listPatch
	seen, ordered := uint64(1), uint64(1) // the bit of no field
	ok := depth < jsonscan.MaxDepth && d.Each('{', '}', func() bool {
		name, literal, _ := d.Quoted()
		name, isOrder := bytes.CutPrefix(name, []byte(orderDirective))
		if !literal || len(name) == 0 || !d.Take(':') {
			return false
		}
		number, marks := *p.slot(name), &seen
		if isOrder {
			marks = &ordered
		}
		if *marks&(1<<number) != 0 {
			return false
		}
		*marks |= 1 << number
		f := &p.fields[number-1]
		at := unsafe.Add(v, f.offset)
		if f.strategy == unknownStrategy || depth == 0 && f.plan.unstable(at) {
			return false
		}
		if f.strategy != mergeStrategy || f.plan.valueKind != asSlice {
			return !isOrder && d.patchField(f, at, depth+1)
		}
		i := slices.IndexFunc(lists, func(l listPatch) bool { return l.field == f })
		if i < 0 {
			i, lists = len(lists), append(lists, listPatch{field: f})
		}
		if isOrder {
			lists[i].order = d.At
		} else {
			lists[i].items = d.At
		}
		return d.Skip(depth)
	})
	end := d.At
	for _, l := range lists {
		ok = ok && d.patchList(l, unsafe.Add(v, l.field.offset), depth+1)
	}
	d.At = end
	return ok
}

func (d *decoder) patchField(f *field, v unsafe.Pointer, depth int) bool {
	p := f.plan
	if d.Peek() == '{' && f.strategy != replaceStrategy {
		if p.valueKind == asPointer && *(*unsafe.Pointer)(v) != nil {
			p, v = p.elem, *(*unsafe.Pointer)(v)
		}
		switch p.valueKind {
		case asStruct:
			return !f.omitZero && d.patchStruct(p, v, depth)
		case asMap, asStringMap:
			return d.patchMap(p, p.at(v), depth)
		}
	}
	return d.replace(p, v, depth)
}

func (d *decoder) replace(p *plan, v unsafe.Pointer, depth int) bool {
	p.at(v).SetZero()
	return d.member(p, v, depth)
}

func (d *decoder) patchMap(p *plan, v reflect.Value, depth int) bool {
	if !p.elem.valueKind.scalar() && p.elem.valueKind != asMarshaler {
		return false
	}
	if v.IsNil() {
		v.Set(reflect.MakeMap(p.typ))
	}
	key, member, seen := reflect.New(p.typ.Key()).Elem(), reflect.New(p.elem.typ), map[string]bool{}
	return d.Each('{', '}', func() bool {
		name, ok := d.key()
		if !ok || seen[name] {
			return false
		}
		seen[name] = true
		key.SetString(name)
		if d.Peek() == 'n' {
			v.SetMapIndex(key, reflect.Value{})
			return d.Word("null")
		}
		ok = d.replace(p.elem, member.UnsafePointer(), depth)
		v.SetMapIndex(key, member.Elem())
		return ok
	})
}

func (d *decoder) patchList(l listPatch, v unsafe.Pointer, depth int) bool {
	p, had := l.field.plan, lengthOf(v)
	if l.order == 0 {
		d.At = l.items
		if had == 0 || d.Peek() == 'n' {
			return d.replace(p, v, depth)
		}
	}
	key := l.field.keyOfItems()
	if key == nil || had > maxMergedItems || had == 0 && !l.field.omitEmpty {
		return false
	}
	// keys are those of the list as it grows. given are those of the patch's items.
	keys, given := make([]string, 0, 8), make([]string, 0, 8)
	for i := range had {
		text := key.keyText(p.item(v, i))
		if key.omitted(p.item(v, i)) || slices.Contains(keys, text) {
			return false
		}
		keys = append(keys, text)
	}
	d.At = l.items
	ok := l.items == 0 || d.Each('[', ']', func() bool {
		start := d.At
		text, _ := d.itemKey(key, depth)
		if text == "" || len(given) == maxMergedItems || slices.Contains(given, text) {
			return false
		}
		d.At, given = start, append(given, text)
		if i := slices.Index(keys, text); i >= 0 {
			return d.patchStruct(p.elem, p.item(v, i), depth+1)
		}
		keys = append(keys, text)
		p.at(v).Grow(1)
		p.at(v).SetLen(len(keys))
		return d.replace(p.elem, p.item(v, len(keys)-1), depth+1)
	}) && len(given) > 0
	order := given
	if ok && l.order != 0 {
		d.At = l.order
		order, ok = d.order(key, given, depth)
	}
	if ok {
		reorder(p.at(v), keys, had, order)
	}
	return ok
}

// keyOfItems returns the field by which a list's items are merged, or nil unless that is a string or a number.
func (f *field) keyOfItems() *field {
	item := f.plan.elem
	if f.mergeKey == "" || item.valueKind != asStruct {
		return nil
	}
	number := *item.slot([]byte(f.mergeKey))
	if number == 0 {
		return nil
	}
	if key := &item.fields[number-1]; key.plan.valueKind == asString || key.plan.valueKind == asInt32 {
		return key
	}
	return nil
}

func (f *field) keyText(in unsafe.Pointer) string {
	if f.plan.valueKind == asString {
		return *(*string)(unsafe.Add(in, f.offset))
	}
	return strconv.Itoa(int(*(*int32)(unsafe.Add(in, f.offset))))
}

// itemKey consumes an item of a patch. It returns the item's keyText, or "" if it has none, and how many members it has.
func (d *decoder) itemKey(key *field, depth int) (text string, members int) {
	ok := d.Each('{', '}', func() bool {
		name, _, ok := d.Quoted()
		members++
		switch {
		case !ok || !d.Take(':'):
			return false
		case string(name) != key.name:
			return d.Skip(depth)
		case key.plan.valueKind == asString:
			text, ok = d.text()
			return ok
		}
		d.Peek()
		n, ok := d.Integer()
		text = strconv.FormatInt(n, 10)
		return ok
	})
	if !ok {
		return "", 0
	}
	return text, members
}

// order reads the keys of a $setElementOrder, which must have those of the patch's items in their order.
func (d *decoder) order(key *field, given []string, depth int) (order []string, ok bool) {
	ok = d.Each('[', ']', func() bool {
		text, members := d.itemKey(key, depth)
		if text == "" || members != 1 || len(order) == maxMergedItems || slices.Contains(order, text) {
			return false
		}
		if len(given) > 0 && given[0] == text {
			given = given[1:]
		}
		order = append(order, text)
		return true
	})
	return order, ok && len(order) > 0 && len(given) == 0
}

// reorder puts the items that order names in that order. keys are the list's, whose first items it had before the patch.
// An item that is not named goes before the first named one that used to follow it.
func reorder(list reflect.Value, keys []string, had int, order []string) {
	from, unnamed := make([]int, 0, 8), 0
	takeUnnamed := func(before int) {
		for ; unnamed < before; unnamed++ {
			if !slices.Contains(order, keys[unnamed]) {
				from = append(from, unnamed)
			}
		}
	}
	for _, key := range order {
		i := slices.Index(keys, key)
		if i < had {
			takeUnnamed(i)
		}
		if i >= 0 {
			from = append(from, i)
		}
	}
	takeUnnamed(had)
	if slices.IsSorted(from) {
		return
	}
	sorted := reflect.MakeSlice(list.Type(), len(from), len(from))
	for to, i := range from {
		sorted.Index(to).Set(list.Index(i))
	}
	list.Set(sorted)
}
