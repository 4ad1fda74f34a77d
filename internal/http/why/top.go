package why

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/observability/load"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// Top is the server's recent load. TopRoute takes the parameter "since", a duration.
type Top struct {
	// Seconds is the time that Requests cover.
	Seconds  float64    `json:"seconds"`
	Requests []load.Row `json:"requests"`
	// Rewritten are the objects that were written most often, the first of them. MoreRewritten counts the rest.
	Rewritten     []Rewritten `json:"rewritten"`
	MoreRewritten int         `json:"moreRewritten,omitempty"`
	Notes         []string    `json:"notes,omitempty"`
}

// Rewritten is an object that is written again and again. Its writers and fields are those of its latest writes.
type Rewritten struct {
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Writes    int    `json:"writes"`
	// Fight says that the writers undo each other's changes to the fields.
	Fight   bool     `json:"fight"`
	Writers []Writer `json:"writers"`
	Fields  []string `json:"fields"`
}

// A Writer is a user, and the field manager as far as managedFields tell.
type Writer struct {
	User    string `json:"user"`
	Manager string `json:"manager,omitempty"`
}

const (
	// A loop is minRewrites writes of which minRepeats change the same field, or manyRewrites of any kind. A Pod's ordinary life has neither.
	minRewrites, minRepeats, manyRewrites = 6, 4, 20
	// Of maxExamined objects, the latest writes are decoded: maxSampled of each, or fewer once they have sampleBytes.
	maxExamined, maxSampled, sampleBytes = 100, 12, 256 << 10
	maxRewritten, maxFields              = 20, 5
)

func (s *Server) top(r *request.Request) (*Top, error) {
	if err := s.require(r, listEverything()...); err != nil {
		return nil, err
	}
	since, err := time.ParseDuration(cmp.Or(r.Query.Get("since"), "1m"))
	if err != nil || since <= 0 || since > load.Window {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("since must be a duration above 0, and at most %s", load.Window))
	}
	now := time.Now()
	rows, began := s.Load.Since(now.Add(-since))
	covered := min(now.Sub(began), now.Sub(s.Started))
	report := &Top{Seconds: covered.Seconds(), Requests: rows, Rewritten: []Rewritten{}}
	if s.Registry.IsReplica() {
		report.Notes = []string{"The store is etcd: these are this replica's requests, and it does not know the users of other servers' writes."}
	}

	busy, unexamined := firstOf(s.oftenWritten(s.Registry.Now().Add(-covered)), maxExamined)
	for _, object := range busy {
		if err := r.Context().Err(); err != nil {
			return nil, err
		}
		if found, repeats := s.examine(r.Context(), object); repeats {
			report.Rewritten = append(report.Rewritten, found)
		}
	}
	fights := slices.DeleteFunc(slices.Clone(report.Rewritten), func(o Rewritten) bool { return !o.Fight })
	loops := slices.DeleteFunc(report.Rewritten, func(o Rewritten) bool { return o.Fight })
	report.Rewritten, report.MoreRewritten = firstOf(append(fights, loops...), maxRewritten)
	report.MoreRewritten += unexamined
	return report, nil
}

// A busyObject has a count of its writes, and the latest of them, the newest first.
type busyObject struct {
	writes int
	latest []*registry.PastWrite
}

// oftenWritten finds objects in the history, the busiest first. Leases and Events are meant to be rewritten.
func (s *Server) oftenWritten(from time.Time) (busy []*busyObject) {
	type key struct{ collection, key string }
	objects := map[key]*busyObject{}
	for write := range s.Registry.PastWrites(from) {
		if write.Collection == "leases" || write.Collection == "events" {
			continue
		}
		object := objects[key{write.Collection, write.Key()}]
		if object == nil {
			object = &busyObject{}
			objects[key{write.Collection, write.Key()}] = object
		}
		object.writes++
		if object.writes == minRewrites {
			busy = append(busy, object)
		}
		if object.writes <= minRewrites || object.writes <= maxSampled && object.writes*cmp.Or(write.Entry, write.Prev).Body.Len() < sampleBytes {
			object.latest = append(object.latest, write)
		}
	}
	slices.SortStableFunc(busy, func(a, b *busyObject) int { return b.writes - a.writes })
	return slices.DeleteFunc(busy, func(o *busyObject) bool { return s.Registry.ResourceIn(o.latest[0].Collection) == nil })
}

// wholeObject stands for the fields of an object that is created or deleted.
const wholeObject = "(the object is created and deleted)"

// A fieldPast is what the sampled writes did to one field.
type fieldPast struct {
	changes int
	writers []Writer
	// left has the writer who last replaced each value. undone counts the times that another brought one back.
	left   map[string]Writer
	undone int
}

func (f *fieldPast) note(c Change, by Writer) {
	if replacer, was := f.left[c.To]; was && replacer != by {
		f.undone++
	}
	f.left[c.From] = by
	f.changes++
	f.writers = withWriter(f.writers, by)
}

func withWriter(writers []Writer, w Writer) []Writer {
	if slices.Contains(writers, w) {
		return writers
	}
	return append(writers, w)
}

// examine finds an object's writers and fields, and reports whether they make a loop or a fight.
func (s *Server) examine(ctx context.Context, object *busyObject) (found Rewritten, repeats bool) {
	newest := object.latest[0]
	entry, res := cmp.Or(newest.Entry, newest.Prev), s.Registry.ResourceIn(newest.Collection)
	found = Rewritten{Resource: s.resourceName(newest.Collection), Namespace: entry.Namespace(), Name: entry.Name(), Writes: object.writes}
	fields := map[string]*fieldPast{}
	before := versionOf(ctx, res, object.latest[len(object.latest)-1].Prev)
	lastManagerOf := map[string]string{}
	for _, write := range slices.Backward(object.latest) {
		after := versionOf(ctx, res, write.Entry)
		var changes []Change
		switch {
		case write.Prev == nil:
			changes = []Change{{Path: wholeObject, To: "{}"}}
		case write.Entry == nil:
			changes = []Change{{Path: wholeObject, From: "{}"}}
		case before.fields != nil && after.fields != nil:
			changes = changesBetween(before.fields, after.fields, nil)
		}
		by, onlyRemoves := Writer{User: write.Author().User}, !slices.ContainsFunc(changes, func(c Change) bool { return c.To != "" })
		by.Manager = managerOf(before.managers, after.managers, lastManagerOf[by.User], onlyRemoves)
		by.Manager = cmp.Or(scalerOf(after.managers, changes), by.Manager)
		if write.Prev == nil || write.Entry == nil {
			by.Manager = "" // a deletion has none, and one client must not count as two
		}
		lastManagerOf[by.User] = by.Manager
		for _, c := range changes {
			if fields[c.Path] == nil {
				fields[c.Path] = &fieldPast{left: map[string]Writer{}}
			}
			fields[c.Path].note(c, by)
		}
		if write.Prev != nil || len(found.Writers) > 0 {
			found.Writers = withWriter(found.Writers, by)
		}
		before = after
	}

	paths := slices.SortedFunc(maps.Keys(fields), func(a, b string) int { return cmp.Or(fields[b].changes-fields[a].changes, cmp.Compare(a, b)) })
	repeats = object.writes >= manyRewrites || len(paths) == 0 || fields[paths[0]].changes >= minRepeats
	if len(paths) > 0 && fields[paths[0]].changes > 1 {
		paths = slices.DeleteFunc(paths, func(path string) bool { return fields[path].changes == 1 })
	}
	// Once is a correction.
	if contested := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return fields[path].undone < 2 }); len(contested) > 0 {
		found.Fight, found.Writers, paths = true, fields[contested[0]].writers, contested
	}
	found.Fields, _ = firstOf(paths, maxFields)
	return found, repeats || found.Fight
}

// A version is an object at one revision. It is empty if there is none, or it cannot be read.
type version struct {
	fields   map[string]any
	managers []metav1.ManagedFieldsEntry
}

func versionOf(ctx context.Context, res *resource.Resource, entry *resource.Entry) version {
	if res == nil || entry == nil {
		return version{}
	}
	obj, err := res.Undecorated(ctx, entry)
	if err != nil {
		return version{}
	}
	data, _ := json.Marshal(obj) // without it there are no fields
	return version{parse(data), obj.GetManagedFields()}
}

// scalerOf returns the manager that has made some changes through the scale subresource, or "".
// Its entry has one field and no time, so managerOf cannot see it renewed.
func scalerOf(managers []metav1.ManagedFieldsEntry, changes []Change) string {
	if len(changes) != 1 {
		return ""
	}
	owned := `{"f:` + strings.ReplaceAll(changes[0].Path, ".", `":{"f:`) + `":{}`
	for _, entry := range managers {
		if entry.Subresource == "scale" && entry.FieldsV1 != nil && strings.HasPrefix(entry.FieldsV1.String(), owned) {
			return entry.Manager
		}
	}
	return ""
}

// managerOf returns the manager whose entry a write has added, renewed or enlarged. An entry's time is in whole
// seconds, so a manager that writes the same fields again may change nothing: it is then that of the user's previous write.
func managerOf(before, after []metav1.ManagedFieldsEntry, previous string, onlyRemoves bool) string {
	size := func(e metav1.ManagedFieldsEntry) int {
		if e.FieldsV1 == nil {
			return 0
		}
		return e.FieldsV1.Size()
	}
	lost := len(after) < len(before)
	var newest metav1.ManagedFieldsEntry
	for _, entry := range after {
		i := slices.IndexFunc(before, func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager == entry.Manager && e.Operation == entry.Operation && e.Subresource == entry.Subresource
		})
		if i < 0 || !entry.Time.Equal(before[i].Time) || size(entry) > size(before[i]) {
			return entry.Manager
		}
		lost = lost || size(entry) < size(before[i])
		if !entry.Time.Before(newest.Time) {
			newest = entry
		}
	}
	if lost && onlyRemoves {
		return "" // whoever only removes a field leaves no entry
	}
	return cmp.Or(previous, newest.Manager)
}
