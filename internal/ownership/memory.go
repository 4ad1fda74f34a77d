package ownership

import (
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Memory holds the fields of recently created objects, which the next ones often repeat,
// as the Pods of one ReplicaSet do. The zero value is ready, and safe for concurrent use.
type Memory struct {
	mu     sync.Mutex
	fields map[created]*metav1.FieldsV1
	bytes  int
}

type created struct {
	by   *Tracker
	text string
}

const (
	memoryBytes       = 4 << 20
	largestRemembered = 32 << 10
)

// Create is Update for a write with no entries, whose Live is the same for all of this tracker's.
func (t *Tracker) Create(write Write, m *Memory) (entries Entries, ok bool) {
	key := created{t, write.Given}
	m.mu.Lock()
	fields := m.fields[key]
	m.mu.Unlock()
	if fields != nil && t.understands(write) {
		own, _ := t.split(write, metav1.ManagedFieldsOperationUpdate)
		own.FieldsV1, own.Time = new(*fields), &metav1.Time{Time: write.Now}
		return Entries{own}, true
	}
	if entries, ok = t.Update(write); ok && len(entries) == 1 && len(key.text) <= largestRemembered {
		m.remember(key, new(*entries[0].FieldsV1))
	}
	return entries, ok
}

func (m *Memory) remember(key created, fields *metav1.FieldsV1) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fields == nil || m.bytes > memoryBytes {
		m.fields, m.bytes = map[created]*metav1.FieldsV1{}, 0
	}
	m.fields[key] = fields
	m.bytes += len(key.text) + len(fields.GetRawBytes())
}
