// Package mvcc keeps encoded API objects in an ordered, multi-version index in memory.
//
// Objects are grouped in collections, one for each resource. A [Journal] makes
// the index durable, and a [Remote] makes it a replica of a shared database;
// with neither it is the memory store.
//
// # Invariants
//
//   - Each write takes a higher revision than any before, which is stamped into its bytes.
//   - A write is published, to readers and watchers at once, only after the
//     journal has it. Writes are published in the order of their revisions.
//   - A precondition is checked against writes that are not yet published. One
//     that fails on such a write is reported after that write is published.
//   - If a failure leaves the journal's content in doubt, every later write is refused and reads go on.
//   - An [Entry] never changes. Callers must not modify what it points to, or what Data returns.
//   - A collection's history holds every event after its compact revision. Reads
//     and watches from before that fail with [ErrCompacted].
//   - A watcher gets every matching event in order, or is cut off.
//   - No reader delays a writer. The only lock that they share is a watcher's
//     own, which is held to add to its queue or to hand the queue over.
//   - All that is kept besides the live objects, and a megabyte of recent ones, is counted in a [Budget].
//
// # Where to start
//
// state.go has what readers see and how it is published, sequencer.go the path of a write,
// retention.go which history is dropped, readcache.go what readers build for themselves,
// and unpack.go when an object is held as plain bytes, and not only as package packed has it.
package mvcc
