package openapischema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

// Inlined returns the schema of a resource's body without references. A type inside itself is a bare object.
func Inlined(release level.Release, res *resource.Resource) (*spec.Schema, error) {
	name, _ := BuiltInName(release, res.Body)
	text, found := Generated(release, name)
	if res.Schema != nil {
		text = res.Schema.V3()
	} else if !found {
		return nil, fmt.Errorf("%v has no schema", res.Body)
	}
	whole := &spec.Schema{}
	if err := json.Unmarshal([]byte(text), whole); err != nil {
		return nil, err
	}
	return whole, inline(release, whole, []string{name})
}

func inline(release level.Release, s *spec.Schema, within []string) error {
	ref := s.Ref.String()
	if len(s.AllOf) == 1 && ref == "" {
		ref = s.AllOf[0].Ref.String()
	}
	if name, refers := strings.CutPrefix(ref, RefPrefix); refers {
		text, found := Generated(release, name)
		if !found || slices.Contains(within, name) {
			text = `{"type":"object"}`
		}
		*s, within = spec.Schema{}, append(slices.Clip(within), name)
		if err := json.Unmarshal([]byte(text), s); err != nil {
			return err
		}
	}
	for name, property := range s.Properties {
		if err := inline(release, &property, within); err != nil {
			return err
		}
		s.Properties[name] = property
	}
	if s.Items != nil && s.Items.Schema != nil {
		return inline(release, s.Items.Schema, within)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		return inline(release, s.AdditionalProperties.Schema, within)
	}
	return nil
}
