package audit

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// body returns JSON as it goes in an event: without tokens, and without managedFields if the policy says so.
func (t *Trail) body(data []byte) *runtime.Unknown {
	if data == nil {
		return nil
	}
	r := t.request
	holdsTokens := r.Resource == "tokenreviews" || r.Resource == "secrets" || r.Subresource == "token"
	if holdsTokens || t.omitManagedFields {
		var document any
		decoder := json.NewDecoder(bytes.NewReader(data))
		if decoder.UseNumber(); decoder.Decode(&document) != nil {
			return nil
		}
		if t.omitManagedFields {
			dropManagedFields(document)
		}
		if holdsTokens {
			redactTokens(document)
		}
		data, _ = json.Marshal(document) // it came from JSON
	}
	if !json.Valid(data) {
		return nil
	}
	return &runtime.Unknown{Raw: data, ContentType: runtime.ContentTypeJSON}
}

func dropManagedFields(document any) {
	object, _ := document.(map[string]any)
	metadata, _ := object["metadata"].(map[string]any)
	delete(metadata, "managedFields")
	items, _ := object["items"].([]any)
	for _, item := range items {
		dropManagedFields(item)
	}
}

// redacted is base64 too, so that a Secret in an event still decodes.
const redacted = "REDACTED"

// tokenKeys are the fields that hold a token, or a copy of the object that does.
var tokenKeys = []string{"token", "token-secret", "kubectl.kubernetes.io/last-applied-configuration"}

// redactTokens hides the tokens in an object, a list of them, or a patch.
func redactTokens(value any) {
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			redactTokens(element)
		}
	case map[string]any:
		path, _ := value["path"].(string)
		patchesToken := slices.Contains(tokenKeys, strings.ReplaceAll(path[strings.LastIndexByte(path, '/')+1:], "~1", "/"))
		for key, child := range value {
			if _, text := child.(string); text && (slices.Contains(tokenKeys, key) || key == "value" && patchesToken) {
				value[key] = redacted
			}
			redactTokens(child)
		}
	}
}
