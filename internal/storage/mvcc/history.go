package mvcc

// CompactRevision returns the oldest revision at which a collection can be read or watched.
func (s *Store) CompactRevision(collection string) int64 {
	current := s.Of(collection).current.Load()
	return current.compactRevisionOf(current.collection(collection))
}

// Since returns the events of all collections after a revision, and the revision
// that they lead to. complete is false if the history no longer has them all.
func (s *Store) Since(after int64) (events []*Event, upTo int64, complete bool) {
	current := s.current.Load()
	if after >= max(current.compactRevision, current.trimmedRevision) {
		events, complete = current.log.read(current.log.after(after))
	}
	return events, current.revision, complete
}

// Changes is Since for one collection, whose history may reach much further back.
// It takes no lock, and costs in proportion to the events that it returns.
func (s *Store) Changes(collection string, after int64) (events []*Event, upTo int64, complete bool) {
	current := s.Of(collection).current.Load()
	c := current.collection(collection)
	if after >= c.trimmedRevision {
		events, complete = c.history.read(c.history.after(after))
	}
	return events, current.revision, complete
}

// UnchangedBetween reports whether a collection is known to have had no write after one revision and up to another.
func (s *Store) UnchangedBetween(collection string, after, upTo int64) bool {
	c := s.Of(collection).current.Load().collection(collection)
	return after >= upTo || after >= c.trimmedRevision && c.history.after(after) == c.history.after(upTo)
}

// Compact drops all history up to a revision, in every collection. Reads of older revisions then fail.
func (s *Store) Compact(revision int64) {
	t := s.begin()
	t.compact(min(revision, t.revision))
	t.publish()
	s.sequencer.nudge()
}

// oldest returns the first event of the history, or nil.
func (c *collection) oldest() *Event {
	if c.history.len() == 0 {
		return nil
	}
	return c.history.at(c.history.start)
}

// record adds an event to a collection's history. released is the memory of the bases that its Prev was the last live
// entry to use. Earlier events that use them leave the history before this one, so this is the one that keeps them alive.
func (t *transaction) record(c *collection, event *Event, released int64) {
	bytes := eventOverhead + event.Prev.size() + released
	event.retained, event.offset = bytes, c.recordedBytes
	c.history.append(event)
	c.recordedBytes += bytes
	c.churn.add(bytes, event.Time)
	t.store.historyBytes.add(bytes)
}

// trim drops a collection's oldest events for as long as expired says so.
func (t *transaction) trim(c *collection, expired func(*Event) bool) {
	s, end := t.store, c.history.start
	var last *Event
	for ; end < c.history.end(); end++ {
		event := c.history.at(end)
		// Events of one revision go together.
		sameRevision := last != nil && last.Revision == event.Revision
		if !sameRevision && !expired(event) {
			break
		}
		last = event
		s.noteCompaction(compactionOf(event))
	}
	if last == nil {
		return
	}
	c = t.edit(c.name)
	trimmedBytes := last.offset + last.retained
	s.historyBytes.add(c.trimmedBytes - trimmedBytes)
	c.trimmedBytes, c.trimmedRevision, c.trimmedAt = trimmedBytes, last.Revision, last.Time
	t.trimmedRevision = max(t.trimmedRevision, last.Revision)
	t.trimmed = append(t.trimmed, c.history.trim(end), t.log.trim(t.log.after(t.trimmedRevision)))
}

// compact drops the history of every collection up to a revision, and puts older ones out of reach.
func (t *transaction) compact(revision int64) {
	for _, c := range t.collections.all() {
		t.trim(c, func(e *Event) bool { return e.Revision <= revision })
	}
	if revision > t.compactRevision {
		t.compactRevision = revision
		t.store.noteCompaction(compaction{kind: compactedAll, revision: revision})
	}
}
