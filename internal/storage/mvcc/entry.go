package mvcc

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/keelson/keelson/internal/encoding/codec"
)

// An Entry is one revision of one object.
type Entry struct {
	// Key is "namespace/name", or "name". Keys sort as they do in etcd.
	Key      string
	Revision int64
	// Data is the encoded object, with Revision as its resourceVersion.
	Data []byte
	Header

	encodings atomic.Pointer[cachedEncoding]
	memos     atomic.Pointer[memo]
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
	Author

	deletedObject atomic.Pointer[Entry]
}

// An Author says who made a write, and with which verb.
type Author struct {
	User, Verb string
}

// Key returns the key that was written.
func (e *Event) Key() string {
	if e.Entry != nil {
		return e.Entry.Key
	}
	return e.Prev.Key
}

// DeletedObject returns Prev with the event's revision: what a watcher is told has been deleted.
func (e *Event) DeletedObject() *Entry {
	if entry := e.deletedObject.Load(); entry != nil {
		return entry
	}
	data, err := codec.Stamp(e.Prev.Data, e.Revision)
	if err != nil {
		return e.Prev // cannot happen: these bytes have been stamped before
	}
	e.deletedObject.CompareAndSwap(nil, &Entry{Key: e.Prev.Key, Revision: e.Revision, Data: data, Header: e.Prev.Header})
	return e.deletedObject.Load()
}

// eventOverhead is roughly the memory of an Event and an Entry without their bytes.
const eventOverhead = 320

// retained is the memory that the event keeps alive beyond the live objects.
func (e *Event) retained() int {
	if e.Prev == nil {
		return eventOverhead
	}
	return eventOverhead + len(e.Prev.Data)
}
