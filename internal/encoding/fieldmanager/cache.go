package fieldmanager

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Cache holds what trackers have lately worked out about objects that are alike, as one
// ReplicaSet's Pods are. The zero value is ready, and safe for concurrent use.
type Cache struct {
	mu sync.Mutex
	// owned has the fields that a create or an apply gives to its manager. They are shared, and never changed.
	owned map[ownedKey]metav1.FieldsV1
	// canonical has the FieldsV1 that an edit leaves as they are, unless it concerns their top-level fields, and those.
	canonical map[seenText][]string
	bytes     int
}

type ownedKey struct {
	by     *Tracker
	of     digested
	digest Digest
}

// digested says what a digest is of.
type digested uint8

const (
	createdSource digested = iota
	createdShape
	appliedShape
)

type seenText struct {
	by   *Tracker
	text string
}

const (
	cacheBytes     = 1 << 20
	maxCachedBytes = 32 << 10
	// entryBytes is about what an entry takes in a map.
	entryBytes = 128
)

func (m *Cache) fields(key ownedKey) (fields metav1.FieldsV1, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fields, found = m.owned[key]
	return fields, found
}

func (m *Cache) noteFields(key ownedKey, fields metav1.FieldsV1) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.makeRoom(len(fields.GetRawBytes())) {
		m.owned[key] = fields
	}
}

// noteAlias gives a second key to fields that the cache has, if it still does.
func (m *Cache) noteAlias(alias, key ownedKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.makeRoom(0)
	if fields, found := m.owned[key]; found {
		m.owned[alias] = fields
	}
}

func (m *Cache) sectionsOf(t *Tracker, fields []byte) (sections []string, isCanonical bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sections, isCanonical = m.canonical[seenText{t, string(fields)}]
	return sections, isCanonical
}

func (m *Cache) noteCanonical(t *Tracker, fields string, sections []string) {
	const stringBytes = 16
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.makeRoom(len(fields) + stringBytes*cap(sections)) {
		m.canonical[seenText{t, fields}] = sections
	}
}

// makeRoom reports whether an entry of so many bytes is to be remembered. When full, it forgets all.
func (m *Cache) makeRoom(bytes int) bool {
	if bytes > maxCachedBytes {
		return false
	}
	if m.owned == nil || m.bytes > cacheBytes {
		m.owned, m.canonical, m.bytes = map[ownedKey]metav1.FieldsV1{}, map[seenText][]string{}, 0
	}
	m.bytes += entryBytes + bytes
	return true
}
