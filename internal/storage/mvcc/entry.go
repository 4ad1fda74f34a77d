package mvcc

import (
	"strings"
	"sync/atomic"
	"time"
	"unique"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/storage/packed"
)

// An Entry is one revision of one object.
type Entry struct {
	// Key is "namespace/name", or "name". Keys sort as they do in etcd.
	Key      string
	Revision int64
	// Body has what Data returns.
	Body packed.Value
	Header

	// cache is that of the store that wrote the entry, or nil. items is the first of the entry's items in it.
	cache *cache
	items atomic.Pointer[cacheItem]
	// superseded says that the entry has been replaced or deleted.
	superseded atomic.Bool
	// unpackedAt is when Body was last unpacked, and recent the result while the entry is among the store's recent ones.
	unpackedAt atomic.Uint32
	recent     atomic.Pointer[[]byte]
}

// A Header is what is known of an object without decoding it.
type Header struct {
	Labels Pairs
	// Fields are the values that field selectors can ask about.
	Fields Pairs
	// SchemaID names the schema under which the object was written.
	SchemaID string
	// Expires is when the entry is deleted, in Unix nanoseconds; 0 is never.
	Expires int64
	// StorageFormat says how the journal or the remote holds the object, such as under which encryption key.
	// They set it, before the entry is published. It is empty for the plain, current format.
	StorageFormat string
	// Unreadable, if set, names the key and says why what is stored there cannot be read.
	// Such an entry matches every selector, so that no list leaves it out in silence.
	Unreadable string
}

// Key returns the key of an object.
func Key(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}

// Namespace returns the object's namespace, if it has one.
func (e *Entry) Namespace() string { return e.Key[:max(0, strings.IndexByte(e.Key, '/'))] }

// Name returns the object's name.
func (e *Entry) Name() string { return e.Key[strings.IndexByte(e.Key, '/')+1:] }

// An Event is one write.
type Event struct {
	Collection string
	Revision   int64
	// Entry is nil if the write was a delete, and Prev if it was a create.
	Entry, Prev *Entry
	Time        time.Time
	// author is shared by all events that have it, since a history may hold a million.
	author unique.Handle[Author]

	// retained is the memory that the event keeps alive beyond the live objects,
	// and offset the sum of that over the earlier events of its collection.
	retained, offset int64
}

// An Author says who made a write, and with which verb.
type Author struct {
	User, Verb string
}

// Author returns who made the write, as far as that is known.
func (e *Event) Author() Author { return e.author.Value() }

// Key returns the key that was written.
func (e *Event) Key() string {
	if e.Entry != nil {
		return e.Entry.Key
	}
	return e.Prev.Key
}

func (e *Event) hasUnreadable() bool {
	return e.Entry != nil && e.Entry.Unreadable != "" || e.Prev != nil && e.Prev.Unreadable != ""
}

// DeletedObject returns Prev with the event's revision: what a watcher is told has been deleted.
// It is a second copy of the object, so it is cached while watchers read it, and not kept with the history.
func (e *Event) DeletedObject() *Entry {
	same := func(c *cacheContent) bool {
		deleted, is := c.value.(deletedObject)
		return is && deleted.Revision == e.Revision
	}
	content := e.Prev.cached(same)
	if content == nil {
		data, err := codec.Stamp(e.Prev.Data(), e.Revision)
		if err != nil {
			return e.Prev // cannot happen: these bytes have been stamped before
		}
		entry := &Entry{Key: e.Prev.Key, Revision: e.Revision, Body: packed.Plain(data), Header: e.Prev.Header, cache: e.Prev.cache}
		entry.superseded.Store(true)
		content = e.Prev.cache.add(e.Prev, &cacheContent{value: deletedObject{entry}, bytes: entry.size()}, same)
	}
	return content.value.(deletedObject).Entry
}

// deletedObject is a type that no memo can have.
type deletedObject struct{ *Entry }

// About what an Entry takes without its bytes, and an Event with its slots in two logs whose arrays are half empty.
const (
	entryOverhead = 192
	eventOverhead = 192
)

// size is the memory of an entry, which may be nil, without that of its bases.
func (e *Entry) size() int64 {
	if e == nil {
		return 0
	}
	return int64(entryOverhead + len(e.Key) + cap(e.Body.Stored()) + len(e.Labels.Encoded()) + len(e.Fields.Encoded()))
}

// plainSize is the length of an entry's Data. e may be nil.
func (e *Entry) plainSize() int64 { return int64(e.body().Len()) }

func (e *Entry) body() packed.Value {
	if e == nil {
		return packed.Value{}
	}
	return e.Body
}
