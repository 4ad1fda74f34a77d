package openapi

import (
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/aggregator"
	"k8s.io/kube-openapi/pkg/openapiconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// An Index is the response at /openapi/v3.
type Index struct {
	Paths map[string]IndexEntry `json:"paths"`
}

// An IndexEntry says where a group version's document is.
type IndexEntry struct {
	URL string `json:"serverRelativeURL"`
}

// An Extension is what an extension server has published of its group version.
type Extension struct {
	GroupVersion schema.GroupVersion
	// V2 may be nil.
	V2 *Swagger
	// V3URL is listed in the index, and served by the aggregator. Without it, V2 is converted.
	V3URL string
}

// A Swagger is the part of an extension server's v2 document that is about one group version.
type Swagger struct {
	source [sha512.Size]byte
	json   []byte
}

// ReadSwagger takes a group version's paths, and what they refer to, from a v2 document.
// It refuses one that would spoil the documents that it is merged into.
func ReadSwagger(gv schema.GroupVersion, document []byte) (s *Swagger, err error) {
	defer func() {
		// The library trusts its input: a reference that leads nowhere can make it panic.
		if cause := recover(); cause != nil {
			s, err = nil, fmt.Errorf("the document is malformed: %v", cause)
		}
	}()
	whole := &spec.Swagger{}
	if err := whole.UnmarshalJSON(document); err != nil {
		return nil, err
	}
	if whole.Paths == nil {
		whole.Paths = &spec.Paths{}
	}
	part := aggregator.FilterSpecByPathsWithoutSideEffects(whole, []string{"/" + versionPath(gv) + "/"})
	s = &Swagger{source: sha512.Sum512(document)}
	if s.json, err = part.MarshalJSON(); err != nil {
		return nil, err
	}
	_, err = v2Dialect().parse(s.json)
	return s, err
}

// MadeFrom reports whether s, which may be nil, was read from the document.
func (s *Swagger) MadeFrom(document []byte) bool {
	return s != nil && s.source == sha512.Sum512(document)
}

// decode returns a copy that the caller owns.
func (s *Swagger) decode() (*spec.Swagger, error) {
	decoded := &spec.Swagger{}
	return decoded, decoded.UnmarshalJSON(s.json)
}

// mergingDialect writes v2 with the parts added. A definition that differs from one of the same name is renamed.
func mergingDialect(parts []*Swagger) dialect {
	d := v2Dialect()
	d.parts = parts
	if len(parts) == 0 {
		return d
	}
	d.write = func(o *outline) ([]byte, error) {
		own, err := o.v2()
		if err != nil {
			return nil, err
		}
		whole, err := (&Swagger{json: own}).decode()
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			decoded, err := part.decode()
			if err == nil {
				err = aggregator.MergeSpecsIgnorePathConflictRenamingDefinitionsAndParameters(whole, decoded)
			}
			if err != nil {
				return nil, err
			}
		}
		return whole.MarshalJSON()
	}
	return d
}

// convertingDialect writes the part, and nothing else, as v3.
func convertingDialect(part *Swagger) dialect {
	d := v3Dialect()
	d.parts = []*Swagger{part}
	d.write = func(*outline) ([]byte, error) {
		decoded, err := part.decode()
		if err != nil {
			return nil, err
		}
		return json.Marshal(openapiconv.ConvertV2ToV3(decoded))
	}
	return d
}

// extends reports whether one of the extensions has taken a group version over.
func extends(extensions []Extension, gv schema.GroupVersion) bool {
	return slices.ContainsFunc(extensions, func(e Extension) bool { return e.GroupVersion == gv })
}
