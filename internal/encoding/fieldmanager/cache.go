package fieldmanager

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Cache holds what trackers have lately worked out about texts that recur, as those of
// one ReplicaSet's Pods do. The zero value is ready, and safe for concurrent use.
type Cache struct {
	mu sync.Mutex
	// created has the fields of new objects.
	created map[seenText]*metav1.FieldsV1
	// canonical has the FieldsV1 that an edit leaves as they are, unless it concerns them.
	canonical map[seenText]bool
	bytes     int
}

type seenText struct {
	by   *Tracker
	text string
}

const (
	cacheBytes     = 4 << 20
	maxCachedBytes = 32 << 10
)

// Create is Update for a write with no entries, whose Live is the same for all of this tracker's.
func (t *Tracker) Create(write Write) (entries Entries, ok bool) {
	m, key := t.cache, seenText{t, write.Given}
	m.mu.Lock()
	fields := m.created[key]
	m.mu.Unlock()
	if fields != nil && t.understands(write) {
		own, _ := t.split(write, metav1.ManagedFieldsOperationUpdate)
		own.FieldsV1, own.Time = new(*fields), &metav1.Time{Time: write.Now}
		return Entries{own}, true
	}
	if entries, ok = t.Update(write); ok && len(entries) == 1 {
		m.mu.Lock()
		defer m.mu.Unlock()
		fields = entries[0].FieldsV1
		if m.makeRoom(len(key.text) + len(fields.GetRawBytes())) {
			m.created[key] = new(*fields)
		}
	}
	return entries, ok
}

func (m *Cache) isCanonical(t *Tracker, fields []byte) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.canonical[seenText{t, string(fields)}]
}

func (m *Cache) noteCanonical(t *Tracker, fields []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.makeRoom(len(fields)) {
		m.canonical[seenText{t, string(fields)}] = true
	}
}

// makeRoom reports whether so many bytes are to be remembered. When full, it forgets all.
func (m *Cache) makeRoom(bytes int) bool {
	if bytes > maxCachedBytes {
		return false
	}
	if m.created == nil || m.bytes > cacheBytes {
		m.created, m.canonical, m.bytes = map[seenText]*metav1.FieldsV1{}, map[seenText]bool{}, 0
	}
	m.bytes += bytes
	return true
}
