package crd

import (
	"slices"
	"time"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// A pruneCheck tells quickly that pruning, or defaulting, would leave an object as it is. It says so of none that it is unsure of.
// Most objects come pruned, and each is checked again before it is stored and after it is read.
type pruneCheck struct {
	properties    map[string]*pruneCheck
	values, items *pruneCheck
	// defaulted names the properties that have a default.
	defaulted []string
	// open keeps unknown fields, and embedded has metadata to coerce.
	open, embedded bool
}

func newPruneCheck(s *structural.Structural) *pruneCheck {
	if s == nil {
		return nil
	}
	m := &pruneCheck{
		properties: make(map[string]*pruneCheck, len(s.Properties)), items: newPruneCheck(s.Items),
		open: s.XPreserveUnknownFields && s.AdditionalProperties == nil, embedded: s.XEmbeddedResource,
	}
	if s.AdditionalProperties != nil {
		m.values = newPruneCheck(s.AdditionalProperties.Structural)
	}
	for name, property := range s.Properties {
		m.properties[name] = newPruneCheck(&property)
		if property.Default.Object != nil {
			m.defaulted = append(m.defaulted, name)
		}
	}
	return m
}

// pruned reports whether an object has no unknown field, no null and no embedded resource.
func (m *pruneCheck) pruned(obj map[string]any) bool { return m.holds(obj, true, false) }

// complete reports whether an object is pruned, and lacks no field that has a default.
func (m *pruneCheck) complete(obj map[string]any) bool { return m.holds(obj, true, true) }

func (m *pruneCheck) holds(value any, root, withDefaults bool) bool {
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
