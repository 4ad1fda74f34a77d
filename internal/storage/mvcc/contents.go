package mvcc

import "iter"

// All yields every object with its collection, as of one revision. It holds up no writer while it is read.
func (s *Store) All() (entries iter.Seq2[string, *Entry], revision int64) {
	current := s.current.Load()
	return func(yield func(string, *Entry) bool) {
		for name, c := range current.collections.all() {
			for _, entry := range c.entries.all() {
				if !yield(name, entry) {
					return
				}
			}
		}
	}, current.revision
}

// Contents returns every object as of one revision of each part, without time or author, and the highest of those revisions.
func (s *Store) Contents() (records []Record, revision int64) {
	for _, part := range s.parts {
		entries, reached := part.All()
		for collection, entry := range entries {
			records = append(records, Record{Collection: collection, Entry: entry})
		}
		revision = max(revision, reached)
	}
	return records, revision
}

// UnreadableCounts yields each collection that has entries which cannot be read, and how many.
func (s *Store) UnreadableCounts() iter.Seq2[string, int] {
	return func(yield func(string, int) bool) {
		for _, part := range s.parts {
			for name, c := range part.current.Load().collections.all() {
				if c.unreadable > 0 && !yield(name, c.unreadable) {
					return
				}
			}
		}
	}
}

// FirstUnreadable returns why the first such entry of a collection cannot be read.
func (s *Store) FirstUnreadable(collection string) string {
	for _, entry := range s.Of(collection).current.Load().collection(collection).entries.all() {
		if entry.Unreadable != "" {
			return entry.Unreadable
		}
	}
	return ""
}

// Progress is told how many objects a step of a long task has done.
type Progress func(step string, done, total int)
