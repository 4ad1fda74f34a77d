package openapischema

import (
	"strings"

	"github.com/keelson/keelson/internal/level"
)

// RefPrefix begins a reference to a schema, in OpenAPI v3.
const RefPrefix = "#/components/schemas/"

// A Set collects OpenAPI v3 schemas, and the generated ones of a release that they refer to.
type Set struct {
	Release level.Release
	// Texts has each schema's JSON, by name.
	Texts map[string]string
}

// NewSet returns an empty set.
func NewSet(release level.Release) Set { return Set{release, map[string]string{}} }

// Include adds a generated schema, with all that it refers to.
func (s Set) Include(name string) {
	if _, done := s.Texts[name]; done {
		return
	}
	if text, found := Generated(s.Release, name); found {
		s.Define(name, text)
	}
}

// Define adds a schema, with the generated ones that it refers to.
func (s Set) Define(name, text string) {
	s.Texts[name] = text
	for _, after := range strings.Split(text, `"$ref":"`+RefPrefix)[1:] {
		used, _, _ := strings.Cut(after, `"`)
		s.Include(used)
	}
}

// Generated returns the OpenAPI v3 schema of a built-in type, as JSON.
func Generated(release level.Release, name string) (string, bool) {
	return generatedSchemas.Find(name, release)
}

// Digest returns a text that changes when any generated schema does.
func Digest() string { return digest }
