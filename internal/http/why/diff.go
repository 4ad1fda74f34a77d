package why

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// A Change is one field's. From and To are JSON, cut short if it is long, and empty where the field is absent.
type Change struct {
	Path string `json:"path"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`

	// asked says that the request itself has the new value, or removes the field.
	asked bool
}

const (
	maxChanges = 500
	maxText    = 300
)

func clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "..."
}

// parse returns an object's fields, but for those that every write sets. It is empty if the JSON is not an object's.
func parse(data []byte) (object map[string]any) {
	_ = utiljson.Unmarshal(data, &object) // the write itself reports that
	delete(object, "apiVersion")
	delete(object, "kind")
	metadata, _ := object["metadata"].(map[string]any)
	for _, name := range []string{"managedFields", "resourceVersion", "uid", "creationTimestamp", "generation", "namespace"} {
		delete(metadata, name)
	}
	return object
}

// changesBetween returns the first maxChanges fields in which two objects differ. request may be nil.
func changesBetween(before, after, request map[string]any) []Change {
	var d differ
	d.compare(before, after, request)
	return d.changes
}

type differ struct {
	path    []string
	changes []Change
}

func (d *differ) compare(before, after, request any) {
	from, to, given := childrenOf(before), childrenOf(after), childrenOf(request)
	if len(from) == 0 || len(to) == 0 {
		c := Change{From: leafText(before, from), To: leafText(after, to)}
		// An empty object that gains fields, or loses them, has not itself changed.
		filled := len(from)+len(to) > 0 && (c.From == "{}" || c.To == "{}")
		if c.From != c.To && !filled && len(d.changes) < maxChanges {
			c.asked = c.To == "" || c.To == leafText(request, given)
			c.Path, c.From, c.To = clip(strings.TrimPrefix(strings.Join(d.path, ""), ".")), clip(c.From), clip(c.To)
			d.changes = append(d.changes, c)
		}
	}
	steps := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(steps)
	for _, step := range slices.Compact(steps) {
		d.path = append(d.path, clip(step))
		d.compare(from[step], to[step], given[step])
		d.path = d.path[:len(d.path)-1]
	}
}

// childrenOf returns the members of an object or a list by their steps in a path. Items go by
// their names if all have one of their own, so that to insert one does not change those after it.
func childrenOf(value any) map[string]any {
	switch value := value.(type) {
	case map[string]any:
		children := make(map[string]any, len(value))
		for key, child := range value {
			if key == "" || strings.ContainsAny(key, `.[]" `) {
				children["["+strconv.Quote(key)+"]"] = child
			} else {
				children["."+key] = child
			}
		}
		return children
	case []any:
		children := make(map[string]any, len(value))
		for _, item := range value {
			fields, _ := item.(map[string]any)
			if name, named := fields["name"].(string); named {
				children["[name="+name+"]"] = item
			}
		}
		if len(children) < len(value) {
			clear(children)
			for i, item := range value {
				children[fmt.Sprintf("[%d]", i)] = item
			}
		}
		return children
	}
	return nil
}

// leafText returns the JSON of a value that has no children, and otherwise nothing.
func leafText(value any, children map[string]any) string {
	if len(children) > 0 {
		return ""
	}
	text, _ := json.Marshal(value) // it came from JSON
	if string(text) == "null" || string(text) == "[]" {
		return ""
	}
	return string(text)
}
