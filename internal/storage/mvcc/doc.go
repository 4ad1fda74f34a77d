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
//   - After the journal fails once, every write is refused and reads go on.
//   - An [Entry] never changes. Callers must not modify what it points to.
//   - A collection's history holds every event after its floor. Reads and
//     watches from before the floor fail with [ErrCompacted].
//   - A watcher gets every matching event in order, or is cut off. It never
//     delays a writer.
package mvcc
