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

// Contents returns every object as of one revision, without time or author.
func (s *Store) Contents() (records []Record, revision int64) {
	entries, revision := s.All()
	for collection, entry := range entries {
		records = append(records, Record{Collection: collection, Entry: entry})
	}
	return records, revision
}

// Progress is told how many objects a step of a long task has done.
type Progress func(step string, done, total int)
