package workqueue

import (
	"path"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/resource"
)

// A Key names a piece of work: most often an object. A key for a whole namespace has only Namespace set.
type Key struct {
	Collection, Namespace, Name string
}

// KeyOf returns the key of a stored object.
func KeyOf(collection string, entry *resource.Entry) Key {
	return Key{Collection: collection, Namespace: entry.Namespace(), Name: entry.Name()}
}

func (k Key) String() string { return path.Join(k.Collection, k.Namespace, k.Name) }

// lane returns what the key shares with those that may hold it up: its namespace, or else its collection.
func (k Key) lane() Key {
	if k.Namespace != "" {
		return Key{Namespace: k.Namespace}
	}
	return Key{Collection: k.Collection}
}

// An Index files keys under values. It keeps no empty set, so its size follows its content.
type Index[V comparable] map[V]sets.Set[Key]

// Insert files a key under a value.
func (x Index[V]) Insert(value V, key Key) {
	if x[value] == nil {
		x[value] = sets.New[Key]()
	}
	x[value].Insert(key)
}

// Delete undoes Insert.
func (x Index[V]) Delete(value V, key Key) {
	delete(x[value], key)
	if len(x[value]) == 0 {
		delete(x, value)
	}
}
