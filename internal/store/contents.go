package store

// Contents returns every object as of one revision, without time or author. It holds up no writer while it reads.
func (s *Store) Contents() (records []Record, revision int64) {
	s.mu.Lock() // cloning a tree changes it
	trees := make(map[string]*tree, len(s.collections))
	for name, c := range s.collections {
		trees[name] = c.entries.Clone()
	}
	revision = s.Revision()
	s.mu.Unlock()
	for name, entries := range trees {
		ascend(entries, "", "", "", func(entry *Entry) bool {
			records = append(records, Record{Collection: name, Entry: entry})
			return true
		})
	}
	return records, revision
}

// Progress is told how many objects a step of a long task has done.
type Progress func(step string, done, total int)
