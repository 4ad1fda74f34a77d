package mvcc

import (
	"maps"
	"slices"
)

// A replica may keep some collections apart, in replicas of other etcd clusters. Every method that takes a collection
// goes to the store that has it. Revisions of two stores say nothing of each other, so what is about revisions
// alone, such as Revision, Await and Barrier, must be asked of the store that Of returns.

// Of returns the store that has a collection: s, unless it is kept apart.
func (s *Store) Of(collection string) *Store {
	if other := s.options.Apart[collection]; other != nil {
		return other
	}
	return s
}

// Parts returns s, and then each store that it keeps apart.
func (s *Store) Parts() []*Store { return s.parts }

func partsOf(s *Store) []*Store {
	parts := []*Store{s}
	for _, collection := range slices.Sorted(maps.Keys(s.options.Apart)) {
		if other := s.options.Apart[collection]; !slices.Contains(parts, other) {
			parts = append(parts, other)
		}
	}
	return parts
}
