package rest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/history"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// wantsHistory reports whether a get or a list asks to see stored objects as their history.
func wantsHistory(req *resource.Request, r *request.Request) bool {
	if req.Verb != resource.Get && req.Verb != resource.List || !strings.Contains(r.Header.Get("Accept"), history.Kind) {
		return false
	}
	res := req.Resource
	as, _ := Negotiate(r, func(as Representation) bool {
		return as.View.Empty() || as.Format == codec.JSON && as.View == history.View()
	})
	return !as.View.Empty() && res.Parent == nil && res.Stored() && res.Allows(resource.Watch)
}

// history answers with the retained revisions of an object, or of a list's objects.
func (x *exchange) history() error {
	x.r.Notes.Annotate("keelson/history", "true")
	// A watch of the same objects is what shows their past.
	if err := x.require(resource.Watch, x.r.Namespace); err != nil {
		x.r.Notes.Annotate("keelson/history-decision", "forbid")
		return err
	}
	x.req.MayReadClusterWide = func() bool {
		return x.require(x.req.Verb, "") == nil && x.require(resource.Watch, "") == nil
	}
	if x.req.Verb == resource.List {
		return x.listHistory()
	}
	past := x.Registry.VisibleHistory(x.req)
	revisions, entries := revisionsOf(past)
	return x.sendHistory(past, revisions, entries, x.requireBase(past))
}

// sendHistory streams revisions, each with the object of its entry. A refusal takes the place of an existing state.
func (x *exchange) sendHistory(past mvcc.KeyHistory, revisions []history.Revision, entries []*resource.Entry, refusal error) error {
	head := history.History{
		Kind: history.Kind, APIVersion: history.View().GroupVersion().String(), Revisions: []history.Revision{},
		Latest: past.Revision, Since: history.Mark{Revision: past.CompactRevision, Time: past.Since.UTC()}, Replica: x.Registry.IsReplica(),
	}
	head.Retention.Age.Duration, head.Retention.Bytes = x.Registry.Retention()
	frame, err := json.Marshal(head)
	if err != nil {
		return err
	}
	const tail = "]}"
	b := newBody(x.w, x.r, http.StatusOK, history.MediaType)
	b.data = append(b.data, frame[:len(frame)-len(tail)]...)
	err = x.appendRevisions(b, revisions, entries, refusal)
	b.data = append(b.data, tail+"\n"...)
	return b.finish(err)
}

// requireBase asks for the right to see the state that the first retained write replaced.
// No watch shows that, since it reports what is written. Only a list at an old revision does.
func (x *exchange) requireBase(past mvcc.KeyHistory) error {
	if past.Base == nil || len(past.Events) == 0 || past.Events[0].Entry == nil {
		return nil // there is no such state, or it is the current one, or the watch of its deletion shows it
	}
	return x.require(resource.List, x.r.Namespace)
}

func (x *exchange) appendRevisions(b *body, revisions []history.Revision, entries []*resource.Entry, refusal error) error {
	d, i := x.renderer(false, x.req.Resource.Body), 0
	for batch := range slices.Chunk(entries, 64) {
		// This fills the cache with one call of a conversion webhook. A failure comes again below, at its revision.
		_ = d.each(batch, func([]byte) error { return nil })
		for _, entry := range batch {
			revision := revisions[i]
			if revision.Type == history.Existing && refusal != nil {
				revision.Error = refusal.Error()
			} else if item, err := d.one(entry); err == nil {
				revision.Object = d.appendObject(nil, item)
			} else {
				revision.Error = err.Error()
				if d.ctx.Err() != nil {
					return d.ctx.Err()
				}
			}
			data, err := json.Marshal(revision)
			if err != nil {
				return err
			}
			i++
			if i > 1 {
				b.data = append(b.data, ',')
			}
			b.data = append(b.data, data...)
			if err := b.spill(); err != nil {
				return err
			}
		}
	}
	return nil
}

// revisionsOf returns the revisions without their objects, and the entry that holds the object of each.
func revisionsOf(past mvcc.KeyHistory) (revisions []history.Revision, entries []*resource.Entry) {
	if past.Base != nil {
		revisions, entries = []history.Revision{{Revision: past.Base.Revision, Type: history.Existing}}, []*resource.Entry{past.Base}
	}
	for _, event := range past.Events {
		revision, entry := revisionOf(event)
		revisions, entries = append(revisions, revision), append(entries, entry)
	}
	return revisions, entries
}

func revisionOf(event *mvcc.Event) (history.Revision, *resource.Entry) {
	change, entry := history.Modified, event.Entry
	if event.Prev == nil {
		change = history.Added
	} else if event.Entry == nil {
		change, entry = history.Deleted, event.Prev
	}
	author := event.Author()
	return history.Revision{Revision: event.Revision, Type: change, Time: event.Time.UTC(), User: author.User, Verb: author.Verb}, entry
}
