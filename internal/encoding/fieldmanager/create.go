package fieldmanager

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Create is Update for a write with no entries, whose Live is the same for all of this tracker's.
// source, unless it is nil, stands for what the object was made from, and lets CreateAgain find the result.
func (t *Tracker) Create(write Write, source *Digest) (entries Entries, ok bool) {
	shape, ok := t.shapeOfCreate(write)
	if !ok {
		return nil, false
	}
	key := ownedKey{t, createdShape, shape}
	entries, ok = t.recall(key, write)
	if !ok {
		entries, ok = t.Update(write)
		if !ok || len(entries) != 1 {
			return entries, ok
		}
		t.cache.noteFields(key, *entries[0].FieldsV1)
	}
	if source != nil {
		t.cache.noteAlias(ownedKey{t, createdSource, *source}, key)
	}
	return entries, true
}

// CreateAgain is Create for an object whose source has lately been seen. It needs no texts in the write.
func (t *Tracker) CreateAgain(write Write, source Digest) (entries Entries, ok bool) {
	return t.recall(ownedKey{t, createdSource, source}, write)
}

func (t *Tracker) shapeOfCreate(write Write) (shape Digest, ok bool) {
	w := walks.Get().(*walk)
	defer w.release()
	given, okGiven := w.after.load(write.Given)
	blank, okBlank := w.before.load(write.Live)
	if !okGiven || !okBlank {
		return Digest{}, false
	}
	return t.shapeOf(w, given, blank), true
}

func (t *Tracker) recall(key ownedKey, write Write) (entries Entries, ok bool) {
	fields, found := t.cache.fields(key)
	if !found || !t.understands(write) {
		return nil, false
	}
	own, _ := t.split(write, metav1.ManagedFieldsOperationUpdate)
	own.FieldsV1, own.Time = &fields, &metav1.Time{Time: write.Now}
	return Entries{own}, true
}
