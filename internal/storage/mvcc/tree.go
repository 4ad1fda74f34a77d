package mvcc

import (
	"iter"
	"slices"
	"strings"
)

// A tree is an immutable map that is ordered by key. The zero value is empty.
//
// It is a B+ tree whose changes copy the path to one leaf and share all else, so every version can be
// read without a lock for as long as it is held. Each node knows how many keys lie below it, so the
// rest of a list is counted without being visited.
type tree[V any] struct{ root *node[V] }

// A node is a leaf, which has a value for each key, or a branch, which has a child for each. In a branch,
// keys[i] separates the children: it is above all keys of child i-1, and not above any of child i.
// No node is empty, and no slice is changed once its node is made.
type node[V any] struct {
	keys     []string
	values   []V
	children []*node[V]
	size     int
}

const (
	maxNodeKeys = 24
	minNodeKeys = maxNodeKeys / 4
)

func newLeaf[V any](keys []string, values []V) *node[V] {
	return &node[V]{keys: keys, values: values, size: len(keys)}
}

func newBranch[V any](keys []string, children []*node[V]) *node[V] {
	return &node[V]{keys: keys, children: children, size: sizeOfNodes(children)}
}

func sizeOfNodes[V any](nodes []*node[V]) (size int) {
	for _, n := range nodes {
		size += n.size
	}
	return size
}

// buildTree returns the tree of a map's content, far more quickly than adding each key would.
func buildTree[V any](content map[string]V) tree[V] {
	type pair struct {
		key   string
		value V
	}
	pairs := make([]pair, 0, len(content))
	for key, value := range content {
		pairs = append(pairs, pair{key, value})
	}
	slices.SortFunc(pairs, func(a, b pair) int { return strings.Compare(a.key, b.key) })
	return sortedTree(len(pairs), func(i int) (string, V) { return pairs[i].key, pairs[i].value })
}

// sortedTree returns the tree of a number of keys, which at gives in their order. It is called once for each, in turn.
func sortedTree[V any](count int, at func(int) (string, V)) tree[V] {
	const fill = maxNodeKeys * 3 / 4
	var level []*node[V]
	for first := 0; first < count; first += fill {
		size := min(fill, count-first)
		keys, values := make([]string, size), make([]V, size)
		for i := range size {
			keys[i], values[i] = at(first + i)
		}
		level = append(level, newLeaf(keys, values))
	}
	for len(level) > 1 {
		var parents []*node[V]
		for part := range slices.Chunk(level, fill) {
			parents = append(parents, newBranch(firstKeys(part), slices.Clone(part)))
		}
		level = parents
	}
	if len(level) == 0 {
		return tree[V]{}
	}
	return tree[V]{level[0]}
}

func firstKeys[V any](nodes []*node[V]) []string {
	keys := make([]string, len(nodes))
	for i, n := range nodes {
		keys[i] = n.keys[0]
	}
	return keys
}

func (t tree[V]) len() int {
	if t.root == nil {
		return 0
	}
	return t.root.size
}

// search returns how many of the node's keys are below key, and whether the next one equals it.
func (n *node[V]) search(key string) (int, bool) {
	low, high := 0, len(n.keys)
	for low < high {
		middle := (low + high) / 2
		if n.keys[middle] < key {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, low < len(n.keys) && n.keys[low] == key
}

// childFor returns the position of the child in which a key belongs.
func (n *node[V]) childFor(key string) int {
	low, high := 1, len(n.keys)
	for low < high {
		middle := (low + high) / 2
		if n.keys[middle] <= key {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low - 1
}

// get returns a key's value, or the zero value.
func (t tree[V]) get(key string) (value V) {
	n := t.root
	if n == nil {
		return value
	}
	for n.children != nil {
		n = n.children[n.childFor(key)]
	}
	if i, found := n.search(key); found {
		return n.values[i]
	}
	return value
}

// rank returns how many keys are below key.
func (t tree[V]) rank(key string) int {
	n, below := t.root, 0
	if n == nil {
		return 0
	}
	for n.children != nil {
		i := n.childFor(key)
		below += sizeOfNodes(n.children[:i])
		n = n.children[i]
	}
	i, _ := n.search(key)
	return below + i
}

// from yields, in order, the keys that are not below first.
func (t tree[V]) from(first string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		if t.root != nil {
			t.root.ascend(first, yield)
		}
	}
}

func (t tree[V]) all() iter.Seq2[string, V] { return t.from("") }

func (n *node[V]) ascend(first string, yield func(string, V) bool) bool {
	start := 0
	if n.children == nil {
		if first != "" {
			start, _ = n.search(first)
		}
		for i := start; i < len(n.keys); i++ {
			if !yield(n.keys[i], n.values[i]) {
				return false
			}
		}
		return true
	}
	if first != "" {
		start = n.childFor(first)
	}
	for _, child := range n.children[start:] {
		if !child.ascend(first, yield) {
			return false
		}
		first = ""
	}
	return true
}

// with returns the tree with a key set to a value.
func (t tree[V]) with(key string, value V) tree[V] {
	if t.root == nil {
		return tree[V]{newLeaf([]string{key}, []V{value})}
	}
	root := t.root.with(key, value)
	if len(root.keys) > maxNodeKeys {
		halves := root.split()
		root = newBranch(firstKeys(halves), halves)
	}
	return tree[V]{root}
}

// with returns a node that may have one key too many, for its parent to split.
func (n *node[V]) with(key string, value V) *node[V] {
	if n.children == nil {
		i, found := n.search(key)
		if found {
			return newLeaf(n.keys, spliced(n.values, i, i+1, value))
		}
		return newLeaf(spliced(n.keys, i, i, key), spliced(n.values, i, i, value))
	}
	i := n.childFor(key)
	return n.replacing(i, i+1, n.children[i].with(key, value))
}

// without returns the tree without a key.
func (t tree[V]) without(key string) tree[V] {
	if t.root == nil {
		return t
	}
	root := t.root.without(key)
	for len(root.children) == 1 {
		root = root.children[0]
	}
	if root.size == 0 {
		return tree[V]{}
	}
	return tree[V]{root}
}

// without returns a node that may have too few keys or none, for its parent to merge or remove.
func (n *node[V]) without(key string) *node[V] {
	if n.children == nil {
		i, found := n.search(key)
		if !found {
			return n
		}
		return newLeaf(spliced(n.keys, i, i+1), spliced(n.values, i, i+1))
	}
	i := n.childFor(key)
	child := n.children[i].without(key)
	switch {
	case child.size == 0:
		return newBranch(spliced(n.keys, i, i+1), spliced(n.children, i, i+1))
	case len(child.keys) >= minNodeKeys || len(n.children) == 1:
		return n.replacing(i, i+1, child)
	case i == 0:
		return n.replacing(0, 2, merged(child, n.keys[1], n.children[1]))
	}
	return n.replacing(i-1, i+1, merged(n.children[i-1], n.keys[i], child))
}

// replacing returns a branch with child, split if it is too large, in the place of children[from:to].
func (n *node[V]) replacing(from, to int, child *node[V]) *node[V] {
	next := &node[V]{keys: n.keys, size: n.size - sizeOfNodes(n.children[from:to]) + child.size}
	if len(child.keys) > maxNodeKeys {
		halves := child.split()
		next.keys = spliced(n.keys, from+1, to, halves[1].keys[0])
		next.children = spliced(n.children, from, to, halves...)
		return next
	}
	if to > from+1 {
		next.keys = spliced(n.keys, from+1, to)
	}
	next.children = spliced(n.children, from, to, child)
	return next
}

// split copies each half, so that neither keeps the other's former values alive.
func (n *node[V]) split() []*node[V] {
	part := func(from, to int) *node[V] {
		if n.children == nil {
			return newLeaf(slices.Clone(n.keys[from:to]), slices.Clone(n.values[from:to]))
		}
		return newBranch(slices.Clone(n.keys[from:to]), slices.Clone(n.children[from:to]))
	}
	half := len(n.keys) / 2
	return []*node[V]{part(0, half), part(half, len(n.keys))}
}

func merged[V any](left *node[V], separator string, right *node[V]) *node[V] {
	keys := slices.Concat(left.keys, right.keys)
	if left.children == nil {
		return newLeaf(keys, slices.Concat(left.values, right.values))
	}
	keys[len(left.keys)] = separator
	return newBranch(keys, slices.Concat(left.children, right.children))
}

// spliced returns a copy of a slice with items in the place of s[from:to].
func spliced[T any](s []T, from, to int, items ...T) []T {
	out := make([]T, len(s)-(to-from)+len(items))
	copy(out, s[:from])
	copy(out[from:], items)
	copy(out[from+len(items):], s[to:])
	return out
}
