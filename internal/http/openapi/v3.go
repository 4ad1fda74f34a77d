package openapi

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/resource/openapischema"
)

// The parts that both versions of OpenAPI write alike.
type (
	infoJSON struct {
		Title   string `json:"title"`
		Version string `json:"version"`
	}
	schemaJSON struct {
		Ref         string `json:"$ref,omitempty"`
		Type        string `json:"type,omitempty"`
		UniqueItems bool   `json:"uniqueItems,omitempty"`
	}
	operationJSON struct {
		Tags        []string                    `json:"tags"`
		Description string                      `json:"description"`
		OperationID string                      `json:"operationId"`
		Responses   map[int]responseJSON        `json:"responses"`
		Action      string                      `json:"x-kubernetes-action,omitempty"`
		Kind        openapischema.KindExtension `json:"x-kubernetes-group-version-kind,omitzero"`
	}
	// A responseJSON has Content in v3, and Schema in v2.
	responseJSON struct {
		Description string     `json:"description"`
		Content     v3Content  `json:"content,omitempty"`
		Schema      schemaJSON `json:"schema,omitzero"`
	}
	// A pathJSON holds operations by method, and a list under "parameters".
	pathJSON map[string]any
)

const securityJSON = `{"BearerToken":{"type":"apiKey","description":"Bearer Token authentication","name":"authorization","in":"header"}}`

func (o *outline) info() infoJSON { return infoJSON{"Kubernetes", o.level.Release().String()} }

func refer(prefix, name string) schemaJSON {
	if name == plainString {
		return schemaJSON{Type: name}
	}
	return schemaJSON{Ref: prefix + name}
}

// common returns the shared part of an operation, given its response on success.
func (o operation) common(success responseJSON) operationJSON {
	responses := map[int]responseJSON{http.StatusUnauthorized: {Description: "Unauthorized"}}
	for _, code := range append([]int{http.StatusOK}, o.alsoCodes...) {
		success.Description = http.StatusText(code)
		responses[code] = success
	}
	return operationJSON{[]string{o.tag}, o.description, o.id, responses, o.action, openapischema.KindExtension(o.kind)}
}

type (
	v3Document struct {
		OpenAPI string              `json:"openapi"`
		Info    infoJSON            `json:"info"`
		Paths   map[string]pathJSON `json:"paths"`
	}
	v3Operation struct {
		operationJSON
		Parameters  []v3Parameter `json:"parameters,omitempty"`
		RequestBody v3Body        `json:"requestBody,omitzero"`
	}
	v3Parameter struct {
		Name        string     `json:"name"`
		In          string     `json:"in"`
		Description string     `json:"description"`
		Required    bool       `json:"required,omitempty"`
		Schema      schemaJSON `json:"schema"`
	}
	v3Body struct {
		Content  v3Content `json:"content"`
		Required bool      `json:"required,omitempty"`
	}
	v3Content map[string]v3Media
	v3Media   struct {
		Schema schemaJSON `json:"schema"`
	}
)

// v3 writes the outline as OpenAPI 3.0.
func (o *outline) v3() ([]byte, error) {
	doc := v3Document{OpenAPI: "3.0.0", Info: o.info(), Paths: map[string]pathJSON{}}
	for path, route := range o.routes {
		item := pathJSON{}
		if len(route.parameters) > 0 {
			item["parameters"] = v3Parameters(route.parameters)
		}
		for _, op := range route.operations {
			written := v3Operation{
				operationJSON: op.common(responseJSON{Content: contentOf(op.response, op.produces)}),
				Parameters:    v3Parameters(op.parameters),
			}
			if op.body != "" {
				written.RequestBody = v3Body{contentOf(op.body, op.consumes), op.bodyRequired()}
			}
			item[strings.ToLower(op.method)] = written
		}
		doc.Paths[path] = item
	}
	out, err := json.Marshal(doc)
	if err != nil {
		return nil, err
	}
	return o.appendComponents(out[:len(out)-1]), nil
}

// appendComponents ends a document. Its schemas are most of it and are JSON already, which the library would parse again.
func (o *outline) appendComponents(out []byte) []byte {
	out = append(out, `,"components":{`...)
	before := `"schemas":{`
	for _, name := range slices.Sorted(maps.Keys(o.schemas.Texts)) {
		key, _ := json.Marshal(name) // a string always encodes
		out, before = append(append(append(append(out, before...), key...), ':'), o.schemas.Texts[name]...), ","
	}
	if len(o.schemas.Texts) > 0 {
		out = append(out, "},"...)
	}
	return append(out, `"securitySchemes":`+securityJSON+"}}"...)
}

func v3Parameters(parameters []parameter) []v3Parameter {
	written := make([]v3Parameter, len(parameters))
	for i, p := range parameters {
		written[i] = v3Parameter{p.name, p.in, p.description, p.in == "path", schemaJSON{Type: p.valueType, UniqueItems: true}}
	}
	return written
}

func contentOf(typeName string, media []string) v3Content {
	content := v3Content{}
	for _, mediaType := range media {
		content[mediaType] = v3Media{refer(openapischema.RefPrefix, typeName)}
	}
	return content
}
