package mvcc

// An attribute is something that objects are selected by.
type attribute struct {
	kind attributeKind
	// name is that of a label or a selectable field.
	name string
}

type attributeKind uint8

const (
	noAttribute attributeKind = iota
	labelAttribute
	fieldAttribute
	// keyAttribute is the namespace and the name together.
	keyAttribute
)

func nodeAttribute() attribute { return attribute{fieldAttribute, nodeField} }

// of returns the attribute's value in an entry, which may be nil, and whether it has one.
func (a attribute) of(e *Entry) (string, bool) {
	switch {
	case e == nil:
		return "", false
	case a.kind == labelAttribute:
		return e.Labels.Lookup(a.name)
	case a.kind == keyAttribute:
		return e.Key, true
	case a.name == NameField:
		return e.Name(), true
	case a.name == NamespaceField:
		return e.Namespace(), true
	}
	return e.Fields.Get(a.name), true
}

type keySet = tree[struct{}]

// A keyIndex has the keys of a collection by the value of one attribute. A copy is a snapshot.
// It holds no entries, so it keeps no replaced object alive, and a write that leaves the value alone costs it nothing.
type keyIndex struct {
	byValue tree[keySet]
	keys    int
}

// About what an index takes for each key, and for each value.
const (
	indexKeyBytes   = 32
	indexValueBytes = 160
)

func (x *keyIndex) bytes() int64 {
	return int64(x.keys*indexKeyBytes + x.byValue.len()*indexValueBytes)
}

func buildKeyIndex(entries tree[*Entry], valueOf func(*Entry) (string, bool)) keyIndex {
	keys := map[string][]string{}
	for key, entry := range entries.all() {
		if value, has := valueOf(entry); has {
			keys[value] = append(keys[value], key)
		}
	}
	return keyIndexOf(keys)
}

// keyIndexOf returns the index of each value's keys, which are in order.
func keyIndexOf(keys map[string][]string) (x keyIndex) {
	sets := make(map[string]keySet, len(keys))
	for value, sorted := range keys {
		x.keys += len(sorted)
		sets[value] = sortedTree(len(sorted), func(i int) (string, struct{}) { return sorted[i], struct{}{} })
	}
	x.byValue = buildTree(sets)
	return x
}

// replace files entry in the place of prev. Either may be nil.
func (x *keyIndex) replace(valueOf func(*Entry) (string, bool), prev, entry *Entry) {
	before, had := valueOf(prev)
	after, has := valueOf(entry)
	if had == has && before == after {
		return
	}
	if had {
		x.byValue = withoutMember(x.byValue, before, prev.Key)
		x.keys--
	}
	if has {
		x.byValue = withMember(x.byValue, after, entry.Key, struct{}{})
		x.keys++
	}
}

// withMember adds to one of the sets in a tree.
func withMember[V any](sets tree[tree[V]], set, key string, value V) tree[tree[V]] {
	return sets.with(set, sets.get(set).with(key, value))
}

// withoutMember takes from one of the sets in a tree, and removes the set if that leaves it empty.
func withoutMember[V any](sets tree[tree[V]], set, key string) tree[tree[V]] {
	rest := sets.get(set).without(key)
	if rest.len() == 0 {
		return sets.without(set)
	}
	return sets.with(set, rest)
}
