package openapi

import "strings"

const RefPrefix = "#/components/schemas/"

// include adds a generated schema, with all that it refers to.
func (o *outline) include(name string) {
	if _, done := o.schemas[name]; done {
		return
	}
	if text, found := generatedSchemas.find(name); found {
		o.define(name, text)
	}
}

// define adds a schema, with the generated ones that it refers to.
func (o *outline) define(name, text string) {
	o.schemas[name] = text
	for _, after := range strings.Split(text, `"$ref":"`+RefPrefix)[1:] {
		used, _, _ := strings.Cut(after, `"`)
		o.include(used)
	}
}
