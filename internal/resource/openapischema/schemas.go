package openapischema

import "strings"

// RefPrefix begins a reference to a schema, in OpenAPI v3.
const RefPrefix = "#/components/schemas/"

// A Set is OpenAPI v3 schemas, as JSON, by name.
type Set map[string]string

// Include adds a generated schema, with all that it refers to.
func (s Set) Include(name string) {
	if _, done := s[name]; done {
		return
	}
	if text, found := Generated(name); found {
		s.Define(name, text)
	}
}

// Define adds a schema, with the generated ones that it refers to.
func (s Set) Define(name, text string) {
	s[name] = text
	for _, after := range strings.Split(text, `"$ref":"`+RefPrefix)[1:] {
		used, _, _ := strings.Cut(after, `"`)
		s.Include(used)
	}
}

// Generated returns the OpenAPI v3 schema of a built-in type, as JSON.
func Generated(name string) (string, bool) { return generatedSchemas.find(name) }

// Digest returns a text that changes when any generated schema does.
func Digest() string { return digest }
