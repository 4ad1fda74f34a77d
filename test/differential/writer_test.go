package differential

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/keelson/keelson/internal/testutil/sample"
)

// A write is one request. Its body may have a session's labels.
type write struct {
	method, path, patchType, body string
	// readBack is the object's path, if the answer is of another kind.
	readBack string
}

func (w write) contentType() string {
	return map[string]string{
		"": "application/json", "json": "application/json-patch+json", "merge": "application/merge-patch+json",
		"strategic": "application/strategic-merge-patch+json", "apply": "application/apply-patch+yaml",
	}[w.patchType]
}

func (w write) transcript() string {
	text := w.method + " " + w.path + "\n"
	if w.patchType != "" {
		text += "type " + w.patchType + "\n"
	}
	return text + "raw " + w.body + "\n"
}

// A writer makes up the writes of one sequence.
type writer struct {
	kind *kind
	name string
	dice sample.Dice
	// base is the object that the sequence starts from, and intents has what each manager last applied to each subresource.
	base    object
	intents map[string]object
}

func newWriter(k *kind, id uint64, random *rand.Rand) *writer {
	w := &writer{kind: k, name: fmt.Sprintf("%.20s-%06x", strings.ToLower(k.name), id>>40), dice: sample.Dice{Rand: random}, intents: map[string]object{}}
	w.base = runtime.DeepCopyJSON(sample.OneOf(w.dice, k.objects...))
	spec, _ := w.base["spec"].(object)
	switch k.name {
	case "IPAddress":
		w.name = fmt.Sprintf("127.80.%d.%d", byte(id>>40), byte(id>>48))
	case "APIService":
		spec["group"] = w.name + ".example.com"
		w.name = "v1." + w.name + ".example.com"
	case "CustomResourceDefinition":
		spec["group"] = w.name + ".example.com"
		w.name = "pandas." + w.name + ".example.com"
	}
	return w
}

func (w *writer) oneIn(n int) bool { return w.dice.IntN(n) == 0 }

// next returns a write to an object that is now as given, or nil if it does not exist yet.
func (w *writer) next(current object) write {
	v, manager := sample.OneOf(w.dice, w.kind.versions...), sample.OneOf(w.dice, "one", "two", "three")
	collection := root(v.apiVersion)
	if w.kind.namespaced {
		collection += "/namespaces/default"
	}
	collection += "/" + w.kind.plural
	path, query, subresource := collection+"/"+w.name, "?fieldManager="+manager, ""
	if current != nil && len(v.subresources) > 0 && w.dice.IntN(5) < 2 {
		subresource = sample.OneOf(w.dice, v.subresources...)
		query = "/" + subresource + query
	}
	out := write{method: http.MethodPatch, path: path + query, patchType: sample.OneOf(w.dice, "apply", "apply", "apply", "merge", "strategic", "json", "", "")}
	if current == nil && out.patchType != "apply" {
		return write{method: http.MethodPost, path: collection + query, body: w.spell(w.identify(w.vary(w.base, ""), v))}
	}
	switch {
	case out.patchType == "":
		out.method = http.MethodPut
	case out.patchType == "strategic" && w.kind.custom:
		out.patchType = "merge"
	case out.patchType == "apply" && !w.oneIn(3):
		out.path += "&force=true"
	}
	if subresource == "scale" {
		out.readBack, out.body = path, w.spell(w.scale(out.patchType))
	} else {
		out.body = w.spell(w.body(out.patchType, current, v, manager, subresource))
	}
	return out
}

func (w *writer) scale(patchType string) any {
	replicas := w.dice.IntN(3)
	if patchType == "json" {
		return []object{{"op": "add", "path": "/spec/replicas", "value": replicas}}
	}
	metadata := object{"name": w.name}
	if w.oneIn(8) {
		metadata["uid"] = "another"
	}
	return object{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": metadata, "spec": object{"replicas": replicas}}
}

func (w *writer) body(patchType string, current object, v version, manager, subresource string) any {
	if patchType == "apply" {
		key := manager + "/" + subresource
		if w.intents[key] == nil && (subresource != "" || current != nil && w.oneIn(3)) {
			w.intents[key] = w.part(subresource)
		} else if w.intents[key] == nil {
			w.intents[key] = w.base
		}
		// Half of all applies repeat the manager's last, as a controller's do.
		intent := w.intents[key]
		if w.oneIn(2) {
			intent = w.vary(intent, subresource)
		}
		if w.oneIn(2) {
			w.intents[key] = intent
		}
		return w.identify(intent, v)
	}
	live := runtime.DeepCopyJSON(current)
	delete(live["metadata"].(object), "managedFields")
	changed := w.identify(w.vary(live, subresource), v)
	switch patchType {
	case "":
		if version, found := current["metadata"].(object)["resourceVersion"]; found {
			changed["metadata"].(object)["resourceVersion"] = version
		}
		return changed
	case "json":
		operations := []object{}
		for _, name := range slices.Sorted(maps.Keys(changed)) {
			if name != "metadata" && !reflect.DeepEqual(changed[name], live[name]) {
				operations = append(operations, object{"op": "add", "path": "/" + name, "value": changed[name]})
			}
		}
		return operations
	}
	return mergePatch(w.identify(live, v), changed)
}

// identify returns a copy that names the sequence's object, and has no other metadata that only a server sets.
func (w *writer) identify(obj object, v version) object {
	obj = runtime.DeepCopyJSON(obj)
	given, _ := obj["metadata"].(object)
	metadata := object{"name": w.name}
	for _, name := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		if value, found := given[name]; found {
			metadata[name] = value
		}
	}
	obj["apiVersion"], obj["kind"], obj["metadata"] = v.apiVersion, w.kind.name, metadata
	return obj
}

// part returns something that has been written to the subresource, or a change of metadata.
func (w *writer) part(subresource string) object {
	if parts := w.kind.parts[subresource]; len(parts) > 0 && !w.oneIn(5) {
		return sample.OneOf(w.dice, parts...)
	}
	pairs := object{sample.OneOf(w.dice, "k", "a/b"): sample.OneOf(w.dice, "v", "w")}
	return object{"metadata": object{sample.OneOf(w.dice, "labels", "annotations"): pairs}}
}

// vary returns a changed copy of an object, or now and then an equal one. Parts change several related fields at once.
func (w *writer) vary(obj object, subresource string) object {
	obj = runtime.DeepCopyJSON(obj)
	switch choice := w.dice.IntN(11); {
	case choice < 2, subresource != "" && choice < 4:
		obj = overlay(obj, w.part(subresource))
	case choice < 5 && !w.kind.hasController:
		obj = runtime.DeepCopyJSON(w.dice.Blend(obj, sample.OneOf(w.dice, w.kind.objects...), sample.OneOf(w.dice, 6, 15, 40)).(object))
	case choice < 7:
		w.fillGap(obj)
	case choice < 8:
		w.fillGap(obj)
		w.fillGap(obj)
	case choice < 10 && !w.kind.hasController:
		w.nudge(obj)
	}
	return obj
}

// nudge changes some of a value's numbers and booleans.
func (w *writer) nudge(value any) any {
	switch value := value.(type) {
	case object:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			value[name] = w.nudge(value[name])
		}
	case []any:
		for i := range value {
			value[i] = w.nudge(value[i])
		}
	case int64:
		return value + sample.OneOf[int64](w.dice, 0, 0, 0, 0, 1, -1)
	case bool:
		return value != w.oneIn(3)
	}
	return value
}

// fillGap gives an object one field that it lacks: an empty list, map or struct, a number or a boolean.
func (w *writer) fillGap(obj object) {
	if _, found := obj["metadata"].(object); !found {
		obj["metadata"] = object{}
	}
	type gap struct {
		in     object
		name   string
		filler any
	}
	gaps := []gap{{obj["metadata"].(object), "labels", object{}}, {obj["metadata"].(object), "finalizers", []any{}}}
	var find func(value any, t reflect.Type)
	find = func(value any, t reflect.Type) {
		members, isObject := value.(object)
		items, _ := value.([]any)
		switch {
		case t.Kind() == reflect.Pointer:
			find(value, t.Elem())
		case t.Kind() == reflect.Slice:
			for _, item := range items {
				find(item, t.Elem())
			}
		case t.Kind() == reflect.Struct && isObject:
			for _, field := range reflect.VisibleFields(t) {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if member, found := members[name]; found {
					find(member, field.Type)
				} else if filler := fillerOf(field.Type); filler != nil && name != "" && name != "-" && name != "managedFields" {
					gaps = append(gaps, gap{members, name, filler})
				}
			}
		}
	}
	if t := scheme.Scheme.AllKnownTypes()[schema.FromAPIVersionAndKind(w.kind.versions[0].apiVersion, w.kind.name)]; t != nil {
		find(obj, t)
	}
	chosen := sample.OneOf(w.dice, gaps...)
	chosen.in[chosen.name] = chosen.filler
}

// fillerOf returns the JSON value that fillGap gives to a field, or nil for a type that it leaves alone.
func fillerOf(t reflect.Type) any {
	switch {
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return nil
	case t.Kind() == reflect.Pointer:
		return fillerOf(t.Elem())
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return []any{}
	case t.Kind() == reflect.Map, t.Kind() == reflect.Struct:
		return object{}
	case t.Kind() == reflect.Bool:
		return true
	case t.Kind() == reflect.Int32, t.Kind() == reflect.Int64:
		return int64(1)
	}
	return nil
}

// overlay merges a copy of part into obj, as a merge patch would.
func overlay(obj, part object) object {
	for name, value := range part {
		inner, isObject := value.(object)
		existing, wasObject := obj[name].(object)
		switch {
		case value == nil:
			delete(obj, name)
		case isObject && wasObject:
			overlay(existing, inner)
		default:
			obj[name] = runtime.DeepCopyJSONValue(value)
		}
	}
	return obj
}

func mergePatch(from, to object) object {
	patch := object{}
	for name := range from {
		if _, kept := to[name]; !kept {
			patch[name] = nil
		}
	}
	for name, value := range to {
		before, wasObject := from[name].(object)
		after, isObject := value.(object)
		switch {
		case reflect.DeepEqual(value, from[name]):
		case wasObject && isObject:
			patch[name] = mergePatch(before, after)
		default:
			patch[name] = value
		}
	}
	return patch
}

var integer = regexp.MustCompile(`(":\d+)([,}])`)

// spell writes a body as JSON, now and then in a way that is valid but odd.
func (w *writer) spell(body any) string {
	text := toJSON(body)
	switch w.dice.IntN(40) {
	case 0, 1:
		return integer.ReplaceAllString(text, "${1}.0${2}")
	case 2:
		return integer.ReplaceAllString(text, "${1}e0${2}")
	case 3:
		return strings.ReplaceAll(text, "/", `\/`)
	case 4:
		return "\t" + text
	case 5:
		return strings.ReplaceAll(text, `"v"`, `"\ud83d\ude00"`)
	case 6:
		return strings.ReplaceAll(text, `"name"`, `"n\u0061me"`)
	case 7:
		return strings.Replace(text, `"metadata":`, `"metadata":{},"metadata":`, 1)
	case 8:
		var indented bytes.Buffer
		_ = json.Indent(&indented, []byte(text), "", " ") // it is JSON
		return indented.String()
	}
	return text
}
