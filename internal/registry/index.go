package registry

import (
	"iter"

	"github.com/google/btree"
)

// An Index files values in buckets, and within a bucket in the order of their keys. It is the working state
// of most views: a change copies only the path to one leaf, so a snapshot costs O(1) and is read without a lock.
type Index[B comparable, V any] struct {
	tree *btree.BTreeG[indexItem[B, V]]
}

type indexItem[B comparable, V any] struct {
	bucket B
	key    string
	value  V
}

// NewIndex returns an empty index. compare orders the buckets.
func NewIndex[B comparable, V any](compare func(a, b B) int) Index[B, V] {
	const degree = 8
	return Index[B, V]{btree.NewG(degree, func(a, b indexItem[B, V]) bool {
		if order := compare(a.bucket, b.bucket); order != 0 {
			return order < 0
		}
		return a.key < b.key
	})}
}

// Snapshot returns a copy that later changes leave alone.
func (x Index[B, V]) Snapshot() Index[B, V] { return Index[B, V]{x.tree.Clone()} }

// Set files a value, in place of any with the same bucket and key.
func (x Index[B, V]) Set(bucket B, key string, value V) {
	x.tree.ReplaceOrInsert(indexItem[B, V]{bucket, key, value})
}

// Delete undoes Set.
func (x Index[B, V]) Delete(bucket B, key string) {
	x.tree.Delete(indexItem[B, V]{bucket: bucket, key: key})
}

// Len returns the number of values in all buckets.
func (x Index[B, V]) Len() int { return x.tree.Len() }

// Get returns a value, or the zero value.
func (x Index[B, V]) Get(bucket B, key string) V {
	item, _ := x.tree.Get(indexItem[B, V]{bucket: bucket, key: key})
	return item.value
}

// Has reports whether a bucket has any value.
func (x Index[B, V]) Has(bucket B) bool {
	for range x.In(bucket) {
		return true
	}
	return false
}

// In yields the values of one bucket.
func (x Index[B, V]) In(bucket B) iter.Seq[V] {
	return func(yield func(V) bool) {
		x.tree.AscendGreaterOrEqual(indexItem[B, V]{bucket: bucket}, func(item indexItem[B, V]) bool {
			return item.bucket == bucket && yield(item.value)
		})
	}
}

// All yields the values of all buckets.
func (x Index[B, V]) All() iter.Seq[V] {
	return func(yield func(V) bool) {
		x.tree.Ascend(func(item indexItem[B, V]) bool { return yield(item.value) })
	}
}
