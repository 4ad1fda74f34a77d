package audit

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// body returns JSON as it goes in an event, or nil if there is none to record.
func (t *Trail) body(data []byte) *runtime.Unknown {
	data = t.filter(data)
	if data == nil {
		return nil
	}
	// A reader that cannot parse one body loses the events of everyone in the same batch.
	data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	if !fitsInBatch(data) {
		data, _ = json.Marshal(string(data)) // which cannot fail
	}
	return &runtime.Unknown{Raw: data, ContentType: runtime.ContentTypeJSON}
}

// bodyAnnotation returns an annotation's JSON without tokens. If it has none, its keys keep their order.
func (t *Trail) bodyAnnotation(data []byte) string {
	filtered := t.filter(data)
	if filtered == nil || bytes.Contains(filtered, []byte(redacted)) {
		return string(filtered)
	}
	return string(data)
}

// fitsInBatch reports whether a body is within the parser's limit of depth when a list, its items and an event enclose it.
func fitsInBatch(data []byte) bool {
	return json.Valid(slices.Concat([]byte("[[["), data, []byte("]]]")))
}

// holdsCredentials reports whether the request is for objects that are, or carry, credentials.
func (t *Trail) holdsCredentials() bool {
	r := t.request
	return r.Resource == "tokenreviews" || r.Resource == "secrets" || r.Subresource == "token"
}

// filter returns JSON without tokens, and without managedFields if the policy says so.
// It returns nil if tokens may be there and cannot be found.
func (t *Trail) filter(data []byte) []byte {
	if data == nil || !t.holdsCredentials() && !t.omitManagedFields {
		return data
	}
	var document any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil {
		return nil
	}
	if t.omitManagedFields {
		dropManagedFields(document)
	}
	if t.holdsCredentials() {
		redactTokens(document)
	}
	data, _ = json.Marshal(document) // it came from JSON
	return data
}

// dropManagedFields removes them from an object, a list's items or a Table's rows.
func dropManagedFields(document any) {
	object, _ := document.(map[string]any)
	metadata, _ := object["metadata"].(map[string]any)
	delete(metadata, "managedFields")
	items, _ := object["items"].([]any)
	for _, item := range items {
		dropManagedFields(item)
	}
	rows, _ := object["rows"].([]any)
	for _, row := range rows {
		fields, _ := row.(map[string]any)
		dropManagedFields(fields["object"])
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
