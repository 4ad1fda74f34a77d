package openapi

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/resource/openapischema"
)

const v2Refs = "#/definitions/"

type (
	v2Document struct {
		Swagger             string                     `json:"swagger"`
		Info                infoJSON                   `json:"info"`
		Paths               map[string]pathJSON        `json:"paths"`
		Definitions         map[string]json.RawMessage `json:"definitions"`
		Parameters          map[string]v2Parameter     `json:"parameters"`
		SecurityDefinitions json.RawMessage            `json:"securityDefinitions"`
		Security            json.RawMessage            `json:"security"`

		// keys are those of Parameters, by value.
		keys map[v2Parameter]string
	}
	v2Operation struct {
		operationJSON
		Consumes   []string      `json:"consumes,omitempty"`
		Produces   []string      `json:"produces"`
		Schemes    []string      `json:"schemes"`
		Parameters []v2Parameter `json:"parameters,omitempty"`
	}
	// The order of a v2Parameter's fields decides the key that it is shared under.
	v2Parameter struct {
		Ref         string     `json:"$ref,omitempty"`
		UniqueItems bool       `json:"uniqueItems,omitempty"`
		Type        string     `json:"type,omitempty"`
		Description string     `json:"description,omitempty"`
		Name        string     `json:"name,omitempty"`
		In          string     `json:"in,omitempty"`
		Required    bool       `json:"required,omitempty"`
		Schema      schemaJSON `json:"schema,omitzero"`
	}
)

// v2 writes the outline as Swagger 2.0.
func (o *outline) v2() ([]byte, error) {
	doc := &v2Document{
		Swagger: "2.0", Info: o.info(), Paths: map[string]pathJSON{}, Definitions: map[string]json.RawMessage{},
		Parameters: map[string]v2Parameter{}, keys: map[v2Parameter]string{},
		SecurityDefinitions: json.RawMessage(securityJSON), Security: json.RawMessage(`[{"BearerToken":[]}]`),
	}
	for name, text := range o.schemas.Texts {
		if o.inV2Form[name] {
			doc.Definitions[name] = json.RawMessage(text)
			continue
		}
		var schema spec.Schema
		if err := json.Unmarshal([]byte(strings.ReplaceAll(text, openapischema.RefPrefix, v2Refs)), &schema); err != nil {
			return nil, fmt.Errorf("the schema of %s: %w", name, err)
		}
		downgrade(&schema)
		var err error
		if doc.Definitions[name], err = json.Marshal(schema); err != nil {
			return nil, err
		}
	}
	for path, route := range o.routes {
		item := pathJSON{}
		if len(route.parameters) > 0 {
			item["parameters"] = doc.parameters(route.parameters)
		}
		for _, op := range route.operations {
			item[strings.ToLower(op.method)] = v2Operation{
				op.common(responseJSON{Schema: refer(v2Refs, op.response)}), op.consumes, op.produces, []string{"https"},
				append(doc.body(op), doc.parameters(op.parameters)...),
			}
		}
		doc.Paths[path] = item
	}
	return json.Marshal(doc)
}

// downgrade rewrites what v2 cannot say, or says in another way.
func downgrade(s *spec.Schema) {
	s.Default = nil
	if len(s.AllOf) == 1 {
		s.Ref, s.AllOf = s.AllOf[0].Ref, nil
	}
	if len(s.OneOf) > 0 {
		// A quantity, or an integer or string.
		s.Type, s.OneOf = spec.StringOrArray{"string"}, nil
	}
	for name, property := range s.Properties {
		downgrade(&property)
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		downgrade(s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		downgrade(s.AdditionalProperties.Schema)
	}
}

func (d *v2Document) body(op operation) []v2Parameter {
	if op.body == "" {
		return nil
	}
	body := v2Parameter{Name: "body", In: "body", Required: op.bodyRequired(), Schema: refer(v2Refs, op.body)}
	if strings.HasPrefix(op.body, metaTypes) {
		body = d.share(body)
	}
	return []v2Parameter{body}
}

func (d *v2Document) parameters(parameters []parameter) []v2Parameter {
	written := make([]v2Parameter, len(parameters))
	for i, p := range parameters {
		written[i] = v2Parameter{
			UniqueItems: true, Type: p.valueType, Description: p.description, Name: p.name, In: p.in, Required: p.in == "path",
		}
		// kubectl looks for dryRun and fieldValidation in place, and a name's description is its kind's own.
		if p.name != "dryRun" && p.name != "fieldValidation" && p.name != "name" {
			written[i] = d.share(written[i])
		}
	}
	return written
}

// share puts a parameter among the document's own, and returns a reference to it.
func (d *v2Document) share(p v2Parameter) v2Parameter {
	if d.keys[p] == "" {
		text, _ := json.Marshal(p) // strings and booleans always encode
		hash := fnv.New64()
		hash.Write(text)
		d.keys[p] = p.Name + "-" + base64.URLEncoding.EncodeToString(hash.Sum(nil)[:6])
		d.Parameters[d.keys[p]] = p
	}
	return v2Parameter{Ref: "#/parameters/" + d.keys[p]}
}
