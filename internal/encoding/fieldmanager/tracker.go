package fieldmanager

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"
)

// Entries are an object's managedFields.
type Entries = []metav1.ManagedFieldsEntry

const (
	fieldsType = "FieldsV1"
	// maxUpdaters is how many managers may update an object before the upstream manager merges the oldest.
	maxUpdaters = 10
)

// A Tracker tracks the writes to one resource or subresource, in one version. It is safe for concurrent use.
type Tracker struct {
	apiVersion, subresource string
	root                    *typeSchema
	exempt                  exemption
	cache                   *Cache
	// keyNames are the names of the members that identify the items of any list.
	keyNames []string
}

// New returns the tracker of a kind with the given type. A write gains no ownership of the untracked fields, which are dotted paths.
func New(schema *smd.Schema, kind smd.TypeRef, apiVersion, subresource string, resetFields []string, memory *Cache) *Tracker {
	c := compiler{schema: schema, named: map[namedType]*typeSchema{}}
	t := &Tracker{apiVersion: apiVersion, subresource: subresource, root: c.compile(kind), cache: memory}
	t.keyNames = c.keyNames
	for _, dotted := range resetFields {
		t.exempt.at(strings.Split(dotted, ".")...).resetFields = true
	}
	for _, name := range []string{"apiVersion", "kind", "metadata"} {
		t.exempt.at(name).unowned = true
	}
	for _, name := range []string{"name", "namespace", "creationTimestamp", "selfLink", "uid", "clusterName", "generation", "resourceVersion"} {
		t.exempt.at("metadata", name).unowned = true
	}
	return t
}

// A Write is what a manager asks of an object.
type Write struct {
	Manager string
	Now     time.Time
	// Live is the object as it is, and Entries are its managedFields, which are left unchanged.
	Live    string
	Entries Entries
	// Given is the new object of an update, or the intent of an apply.
	Given string
	// Force lets an apply take fields from other managers.
	Force bool
}

// Update returns the managedFields after an update, or declines.
func (t *Tracker) Update(write Write) (entries Entries, ok bool) {
	w := walks.Get().(*walk)
	defer w.release()
	after := w.open(&w.after, write.Given, t.root)
	before := w.openBeside(&w.before, write.Live, t.root, after)
	if !w.require(t.understands(write)) {
		return nil, false
	}
	w.diff(t.root, &t.exempt, before, after)
	own, others := t.split(write, metav1.ManagedFieldsOperationUpdate)
	if w.paths.claims() {
		own.Time = &metav1.Time{Time: write.Now}
	}
	entries, _ = t.removeFromOthers(w, others, w.paths)
	entries = withFields(entries, own, (&edit{walk: w, drop: changed | removed, add: claimed}).apply(t.root, own.FieldsV1.GetRawString(), w.paths))
	updaters := 0
	for _, entry := range entries {
		if entry.Operation == metav1.ManagedFieldsOperationUpdate {
			updaters++
		}
	}
	return Sorted(entries), w.require(updaters <= maxUpdaters)
}

// Apply returns the object and its managedFields after an apply, or declines. merged is "" if the object stays as it is.
func (t *Tracker) Apply(write Write) (merged string, entries Entries, ok bool) {
	w := walks.Get().(*walk)
	defer w.release()
	live, okLive := w.before.load(write.Live)
	intent, okIntent := w.intent.load(write.Given)
	if !okLive || !okIntent || !t.understands(write) {
		return "", nil, false
	}
	key := ownedKey{t, appliedShape, t.shapeOf(w, intent, value{})}
	owned, seen := t.cache.fields(key)
	w.require(w.fits(t.root, live))
	w.require(seen || w.fits(t.root, intent) && w.distinct(t.root, intent))
	// Where a list is empty, the upstream manager may prune a field that is still applied.
	if !w.require(!w.emptyLists) {
		return "", nil, false
	}
	w.out = w.out[:0]
	w.merge(t.root, live, intent)
	after, ok := w.after.load(string(w.out))
	if !w.require(ok) {
		return "", nil, false
	}
	own, others := t.split(write, metav1.ManagedFieldsOperationApply)
	if !w.equal(live, after) {
		merged, own.Time = after.text(), &metav1.Time{Time: write.Now}
	}
	w.diff(t.root, &t.exempt, live, after)
	entries, taken := t.removeFromOthers(w, others, w.paths)
	w.require(write.Force || !taken)

	if seen && (own.FieldsV1 == nil || own.FieldsV1.Equal(owned)) {
		own.FieldsV1 = &owned
		return merged, Sorted(append(entries, own)), !w.declined
	}
	w.paths = w.paths[:0]
	w.claim(t.root, &t.exempt, intent)
	renewal := edit{walk: w, add: claimed}
	fields := renewal.apply(t.root, own.FieldsV1.GetRawString(), w.paths)
	entries = withFields(entries, own, fields)
	if w.require(!renewal.unclaimed) && fields != nil && !seen {
		t.cache.noteFields(key, *metav1.NewFieldsV1(string(fields)))
	}
	return merged, Sorted(entries), !w.declined
}

// understands reports whether all entries are well formed, of this version, and each of another manager.
func (t *Tracker) understands(write Write) bool {
	const most = 64 // which bounds the search for repeats
	for i, e := range write.Entries {
		if i == most || e.APIVersion != t.apiVersion || e.FieldsType != fieldsType || len(e.FieldsV1.GetRawBytes()) == 0 ||
			e.Operation != metav1.ManagedFieldsOperationApply && e.Operation != metav1.ManagedFieldsOperationUpdate ||
			!utf8.ValidString(e.Manager) || !utf8.ValidString(e.Subresource) || slices.ContainsFunc(write.Entries[:i], sameManager(e)) {
			return false
		}
	}
	return utf8.ValidString(write.Manager)
}

func sameManager(a metav1.ManagedFieldsEntry) func(metav1.ManagedFieldsEntry) bool {
	return func(b metav1.ManagedFieldsEntry) bool {
		return a.Manager == b.Manager && a.Operation == b.Operation && a.Subresource == b.Subresource
	}
}

// split returns the writer's entry, which has no fields if it is new, and a copy of the others.
func (t *Tracker) split(write Write, operation metav1.ManagedFieldsOperationType) (own metav1.ManagedFieldsEntry, others Entries) {
	own = metav1.ManagedFieldsEntry{
		Manager: cmp.Or(write.Manager, "unknown"), Operation: operation, APIVersion: t.apiVersion,
		FieldsType: fieldsType, Subresource: t.subresource,
	}
	if i := slices.IndexFunc(write.Entries, sameManager(own)); i >= 0 {
		return write.Entries[i], slices.Concat(write.Entries[:i], write.Entries[i+1:])
	}
	return own, write.Entries
}

// removeFromOthers takes from other managers what a write changed or removed. taken says that one owned something changed.
func (t *Tracker) removeFromOthers(w *walk, others Entries, diff paths) (left Entries, taken bool) {
	e := edit{walk: w, drop: changed | removed}
	for _, entry := range others {
		owned := entry.FieldsV1.GetRawBytes()
		sections, isCanonical := t.cache.sectionsOf(t, owned)
		if isCanonical && !diff.meet(sections) {
			left = append(left, entry)
			continue
		}
		text := string(owned)
		edited := e.apply(t.root, text, diff)
		if !isCanonical && !w.declined && string(edited) == text {
			t.cache.noteCanonical(t, text, e.sections())
		}
		left = withFields(left, entry, edited)
	}
	return left, e.met&changed != 0
}

// withFields adds an entry with a copy of the fields, unless there are none.
func withFields(entries Entries, entry metav1.ManagedFieldsEntry, fields []byte) Entries {
	if fields == nil {
		return entries
	}
	if string(fields) != string(entry.FieldsV1.GetRawBytes()) {
		entry.FieldsV1 = &metav1.FieldsV1{}
		entry.FieldsV1.SetRawBytes(fields)
	}
	return append(entries, entry)
}

// Sorted puts entries in the order in which they are stored, and returns them.
func Sorted(entries Entries) Entries {
	slices.SortFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(SecondsOf(a), SecondsOf(b)), strings.Compare(a.Manager, b.Manager),
			strings.Compare(a.APIVersion, b.APIVersion), strings.Compare(a.Subresource, b.Subresource))
	})
	return entries
}

// SecondsOf returns an entry's Unix time, or 0 if it has none.
func SecondsOf(entry metav1.ManagedFieldsEntry) int64 {
	if entry.Time == nil {
		return 0
	}
	return entry.Time.Unix()
}
