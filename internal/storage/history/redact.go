package history

import (
	"crypto/sha256"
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

// masks has the values that each key of one Secret has had. A value is shown as its number among them.
// That shows which changed, and which came back. A hash would too, but would let a weak value be guessed.
type masks map[string][][sha256.Size]byte

func (m masks) of(place string, value any) string {
	sum := sha256.Sum256(fmt.Append(nil, value))
	if !slices.Contains(m[place], sum) {
		m[place] = append(m[place], sum)
	}
	return fmt.Sprintf("(masked value %d)", slices.Index(m[place], sum)+1)
}

func (m masks) apply(secret map[string]any) {
	data, annotations := child(secret, "data"), child(child(secret, "metadata"), "annotations")
	for key, value := range data {
		data[key] = m.of("data "+key, value)
	}
	for key, value := range annotations {
		if key == lastApplied || isCopy(value) {
			annotations[key] = m.of("annotation "+key, value)
		}
	}
}

// Shown says what is kept of the parts of objects that are otherwise left out.
type Shown struct{ Secrets, ManagedFields bool }

// Redact leaves of the history of one object of a resource what is to be shown.
func (s Shown) Redact(r Resource, h *History) error {
	seen := masks{}
	return h.edit(func(object map[string]any) { s.redact(r, seen, object) })
}

func (s Shown) redact(r Resource, seen masks, object map[string]any) {
	if !s.ManagedFields {
		delete(child(object, "metadata"), "managedFields")
	}
	if !s.Secrets && r.holdsSecrets() {
		seen.apply(object)
	}
}

func (r Resource) holdsSecrets() bool { return r.String() == "secrets" }

// isCopy reports whether an annotation holds a Secret, as other tools than kubectl also leave them.
func isCopy(annotation any) bool {
	var secret struct{ Data, StringData json.RawMessage }
	text, _ := annotation.(string)
	return json.Unmarshal([]byte(text), &secret) == nil && (secret.Data != nil || secret.StringData != nil)
}
