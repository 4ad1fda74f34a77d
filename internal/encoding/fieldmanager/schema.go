package fieldmanager

import (
	"encoding/json"
	"slices"

	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
)

// A typeSchema is a type of the apply schema, with its references resolved. An untyped one allows several kinds of value.
type typeSchema struct {
	scalar smd.Scalar
	object *objectSchema
	list   *listSchema
}

type objectSchema struct {
	atomic bool
	fields map[string]*typeSchema
	// other is the schema of members that are not fields, if there may be any.
	other *typeSchema
}

type listSchema struct {
	atomic bool
	item   *typeSchema
	// keys are sorted. A list that is not atomic and has none is a set.
	keys []listKey
}

type listKey struct {
	name string
	// fallback is the JSON of the key's default, if it has one.
	fallback string
}

// A valueKind is how one value of a schema is treated.
type valueKind uint8

const (
	misfit valueKind = iota
	asScalar
	asObject
	asList
)

func (s *typeSchema) kindOf(v value) valueKind {
	lead := v.lead()
	switch {
	case s == nil:
	case s.object != nil && (lead == '{' || lead == 'n'):
		return asObject
	case s.scalar != "" && lead == 'n', s.scalar == smd.Untyped && lead != '{' && lead != '[',
		s.scalar == smd.String && lead == '"', s.scalar == smd.Boolean && (lead == 't' || lead == 'f'),
		s.scalar == smd.Numeric && isNumber(lead):
		return asScalar
	case s.list != nil && (lead == '[' || lead == 'n'):
		return asList
	}
	return misfit
}

// whole reports whether a value of the given kind is owned only as a whole.
func (s *typeSchema) whole(f valueKind) bool {
	return f == asScalar || f == asObject && s.object.atomic || f == asList && s.list.atomic
}

// memberSchema returns the schema of an object's member, or nil, and whether the schema names it.
func (o *objectSchema) memberSchema(name string) (s *typeSchema, named bool) {
	if s, named = o.fields[name]; named {
		return s, true
	}
	return o.other, false
}

type compiler struct {
	schema *smd.Schema
	named  map[namedType]*typeSchema
	// keyNames are those of all lists' keys.
	keyNames []string
}

type namedType struct {
	name     string
	relation smd.ElementRelationship
}

// compile returns nil for a type that it does not know, which no value fits.
func (c *compiler) compile(ref smd.TypeRef) *typeSchema {
	atom, found := c.schema.Resolve(ref)
	if !found || ref == (smd.TypeRef{}) {
		return nil
	}
	s := &typeSchema{}
	if ref.NamedType != nil {
		key := namedType{name: *ref.NamedType}
		if ref.ElementRelationship != nil {
			key.relation = *ref.ElementRelationship
		}
		if known := c.named[key]; known != nil {
			return known
		}
		c.named[key] = s
	}
	if atom.Scalar != nil {
		s.scalar = *atom.Scalar
	}
	if m := atom.Map; m != nil {
		s.object = &objectSchema{atomic: m.ElementRelationship == smd.Atomic, fields: make(map[string]*typeSchema, len(m.Fields))}
		s.object.other = c.compile(m.ElementType)
		for _, field := range m.Fields {
			s.object.fields[field.Name] = c.compile(field.Type)
		}
	}
	if l := atom.List; l != nil && (l.ElementRelationship == smd.Atomic || l.ElementRelationship == smd.Associative) {
		s.list = &listSchema{atomic: l.ElementRelationship == smd.Atomic, item: c.compile(l.ElementType), keys: c.keysOf(l)}
	}
	return s
}

func (c *compiler) keysOf(list *smd.List) []listKey {
	var keys []listKey
	item, _ := c.schema.Resolve(list.ElementType)
	for _, name := range slices.Sorted(slices.Values(list.Keys)) {
		key := listKey{name: name}
		if !slices.Contains(c.keyNames, name) {
			c.keyNames = append(c.keyNames, name)
		}
		if item.Map != nil {
			if field, _ := item.Map.FindField(name); field.Default != nil {
				fallback, _ := json.Marshal(field.Default) // it was decoded from JSON
				key.fallback = string(fallback)
			}
		}
		keys = append(keys, key)
	}
	return keys
}
