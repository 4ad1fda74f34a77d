package crd

import (
	"slices"
	"time"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// A mould tells quickly that pruning, or defaulting, would leave an object as it is. It says so of none that it is unsure of.
// Most objects come pruned, and each is checked again before it is stored and after it is read.
type mould struct {
	properties    map[string]*mould
	values, items *mould
	// defaulted names the properties that have a default.
	defaulted []string
	// open keeps unknown fields, and embedded has metadata to coerce.
	open, embedded bool
}

func newMould(s *structural.Structural) *mould {
	if s == nil {
		return nil
	}
	m := &mould{
		properties: make(map[string]*mould, len(s.Properties)), items: newMould(s.Items),
		open: s.XPreserveUnknownFields && s.AdditionalProperties == nil, embedded: s.XEmbeddedResource,
	}
	if s.AdditionalProperties != nil {
		m.values = newMould(s.AdditionalProperties.Structural)
	}
	for name, property := range s.Properties {
		if m.properties[name] = newMould(&property); property.Default.Object != nil {
			m.defaulted = append(m.defaulted, name)
		}
	}
	return m
}

// pruned reports whether an object has no unknown field, no null and no embedded resource.
func (m *mould) pruned(obj map[string]any) bool { return m.holds(obj, true, false) }

// complete reports whether an object is pruned, and lacks no field that has a default.
func (m *mould) complete(obj map[string]any) bool { return m.holds(obj, true, true) }

func (m *mould) holds(value any, root, withDefaults bool) bool {
	if m == nil || m.embedded {
		return false
	}
	switch value := value.(type) {
	case []any:
		return !slices.ContainsFunc(value, func(item any) bool { return !m.items.holds(item, false, withDefaults) })
	case map[string]any:
		if withDefaults && slices.ContainsFunc(m.defaulted, func(name string) bool { return value[name] == nil }) {
			return false
		}
		for name, member := range value {
			inner, named := m.properties[name]
			switch {
			case root && (name == "apiVersion" || name == "kind" || name == "metadata") && member != nil && m.values == nil:
				continue
			case !named && m.open:
				continue
			case !named:
				inner = m.values
			}
			if !inner.holds(member, false, withDefaults) {
				return false
			}
		}
	}
	return value != nil
}

// canonicalMetadata reports whether metadata would come back from its Go type as it is, but for managedFields.
func canonicalMetadata(metadata map[string]any) bool {
	for name, value := range metadata {
		text, _ := value.(string)
		var canonical bool
		switch name {
		case "name", "generateName", "namespace", "uid", "resourceVersion":
			canonical = text != ""
		case "creationTimestamp":
			parsed, err := time.Parse(time.RFC3339, text)
			canonical = err == nil && !parsed.IsZero() && parsed.UTC().Format(time.RFC3339) == text
		case "generation":
			generation, _ := value.(int64)
			canonical = generation != 0
		case "labels", "annotations":
			pairs, _ := value.(map[string]any)
			canonical = len(pairs) > 0
			for _, value := range pairs {
				_, isText := value.(string)
				canonical = canonical && isText
			}
		case "managedFields":
			canonical = value != nil
		}
		if !canonical {
			return false
		}
	}
	return metadata != nil
}
