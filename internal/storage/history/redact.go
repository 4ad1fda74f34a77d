package history

import (
	"encoding/json"
	"fmt"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// edit changes the object of each revision, the oldest first.
func (h *History) edit(change func(object map[string]any)) error {
	for i := range h.Revisions {
		r := &h.Revisions[i]
		if r.Object == nil {
			continue
		}
		var object map[string]any
		err := utiljson.Unmarshal(r.Object, &object)
		if err == nil {
			change(object)
			r.Object, err = json.Marshal(object)
		}
		if err != nil {
			return fmt.Errorf("cannot read revision %d: %w", r.Revision, err)
		}
	}
	return nil
}

func child(object map[string]any, key string) map[string]any {
	found, _ := object[key].(map[string]any)
	return found
}

// DropManagedFields removes them from every revision.
func (h *History) DropManagedFields() error {
	return h.edit(func(object map[string]any) { delete(child(object, "metadata"), "managedFields") })
}

// MaskSecret replaces each value of a Secret with its number among the values that its key has had.
// That shows which changed, and which came back. A hash would too, but would let a weak value be guessed.
func (h *History) MaskSecret() error {
	seen := map[string][]string{}
	mask := func(place string, value any) string {
		text := fmt.Sprint(value)
		if !slices.Contains(seen[place], text) {
			seen[place] = append(seen[place], text)
		}
		return fmt.Sprintf("(masked value %d)", slices.Index(seen[place], text)+1)
	}
	return h.edit(func(secret map[string]any) {
		data, annotations := child(secret, "data"), child(child(secret, "metadata"), "annotations")
		for key, value := range data {
			data[key] = mask("data "+key, value)
		}
		for key, value := range annotations {
			if key == lastApplied || isCopy(value) {
				annotations[key] = mask("annotation "+key, value)
			}
		}
	})
}

// isCopy reports whether an annotation holds a Secret, as other tools than kubectl also leave them.
func isCopy(annotation any) bool {
	var secret struct{ Data, StringData json.RawMessage }
	text, _ := annotation.(string)
	return json.Unmarshal([]byte(text), &secret) == nil && (secret.Data != nil || secret.StringData != nil)
}
