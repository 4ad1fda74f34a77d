package rest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/authz"
	"github.com/keelson/keelson/internal/codec"
	"github.com/keelson/keelson/internal/history"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/store"
)

// wantsHistory reports whether a get asks to see a stored object as its history.
func wantsHistory(req *registry.Request, r *request.Request) bool {
	if req.Verb != registry.Get || !strings.Contains(r.Header.Get("Accept"), history.Kind) {
		return false
	}
	row := req.Resource
	as, _ := negotiate(r, func(as representation) bool {
		return as.view.Empty() || as.format == codec.JSON && as.view == history.View()
	})
	return !as.view.Empty() && row.Parent == nil && row.Stored() && row.Allows(registry.Watch)
}

// history answers with an object's retained revisions.
func (x *exchange) history() error {
	x.r.Notes.Annotate("keelson/history", "true")
	if err := x.mayWatch(); err != nil {
		x.r.Notes.Annotate("keelson/history-decision", "forbid")
		return err
	}
	kept := x.Registry.Store()
	past := kept.Past(x.req.Resource.Storage.Collection, store.Key(x.req.Namespace, x.req.Name))
	head := history.History{
		Kind: history.Kind, APIVersion: history.View().GroupVersion().String(), Revisions: []history.Revision{},
		Latest: past.Revision, Since: history.Mark{Revision: past.Floor, Time: past.Since.UTC()}, Replica: kept.Shared(),
	}
	head.Retention.Age.Duration, head.Retention.Bytes = kept.Retention()
	frame, err := json.Marshal(head)
	if err != nil {
		return err
	}
	const tail = "]}"
	b := newBody(x.w, x.r, http.StatusOK, history.MediaType)
	b.data = append(b.data, frame[:len(frame)-len(tail)]...)
	err = x.appendRevisions(b, past)
	b.data = append(b.data, tail+"\n"...)
	return b.finish(err)
}

// mayWatch asks for the right that a watch of this one object needs, since that is what shows its past.
func (x *exchange) mayWatch() error {
	r := x.r
	return authz.Require(r.Context(), x.Authorizer, authorizer.AttributesRecord{
		User: r.User, Verb: string(registry.Watch), ResourceRequest: true, Path: r.URL.Path,
		APIGroup: r.Group, APIVersion: r.Version, Resource: r.Resource, Namespace: r.Namespace, Name: r.Name,
		FieldSelectorRequirements: fields.OneTermEqualSelector(store.NameField, r.Name).Requirements(),
	})
}

func (x *exchange) appendRevisions(b *body, past store.Past) error {
	revisions, entries := revisionsOf(past)
	d, i := x.renderer(false, x.req.Resource.Body), 0
	for batch := range slices.Chunk(entries, 64) {
		// This fills the cache with one call of a conversion webhook. A failure comes again below, at its revision.
		_ = d.each(batch, func([]byte) error { return nil })
		for _, entry := range batch {
			revision := revisions[i]
			if item, err := d.one(entry); err == nil {
				revision.Object = d.appendObject(nil, item)
			} else if revision.Error = err.Error(); d.ctx.Err() != nil {
				return d.ctx.Err()
			}
			data, err := json.Marshal(revision)
			if err != nil {
				return err
			}
			if i++; i > 1 {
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
func revisionsOf(past store.Past) (revisions []history.Revision, entries []*store.Entry) {
	if past.Base != nil {
		revisions, entries = []history.Revision{{Revision: past.Base.Revision, Type: history.Existing}}, []*store.Entry{past.Base}
	}
	for _, event := range past.Events {
		change, entry := history.Modified, event.Entry
		if event.Prev == nil {
			change = history.Added
		} else if event.Entry == nil {
			change, entry = history.Deleted, event.Prev
		}
		entries = append(entries, entry)
		revisions = append(revisions, history.Revision{
			Revision: event.Revision, Type: change, Time: event.Time.UTC(), User: event.User, Verb: event.Verb,
		})
	}
	return revisions, entries
}
