package mvcc

import "iter"

// All yields every object with its collection, as of one revision. It holds up no writer while it is read.
func (s *Store) All() (entries iter.Seq2[string, *Entry], revision int64) {
	s.mu.Lock() // cloning a tree changes it
	defer s.mu.Unlock()
	trees := make(map[string]*tree, len(s.collections))
	for name, c := range s.collections {
		if c.entries.Len() > 0 {
			trees[name] = c.entries.Clone()
		}
	}
	return func(yield func(string, *Entry) bool) {
		more := true
		for name, entries := range trees {
			ascend(entries, "", "", "", func(entry *Entry) bool {
				more = yield(name, entry)
				return more
			})
			if !more {
				return
			}
		}
	}, s.Revision()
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
