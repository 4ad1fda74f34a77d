package rest

import (
	"cmp"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/history"
)

// listHistory answers with the writes to a list's objects. Before the first write to each stands the state that it replaced.
func (x *exchange) listHistory() error {
	query, name := x.r.URL.Query(), x.r.Name
	// An authorizer may have allowed the list only for what its selectors match. So one that is not applied is refused.
	byName := name != "" && query.Get("fieldSelector") == fields.OneTermEqualSelector(metav1.ObjectNameField, name).String()
	if query.Has("labelSelector") || len(query["fieldSelector"]) > 1 || query.Has("fieldSelector") && !byName {
		return badRequest("a history can be selected only by metadata.name")
	}
	after, err := strconv.ParseUint(cmp.Or(query.Get(history.AfterParameter), "0"), 10, 63)
	if err != nil {
		return badRequest("%s must be a revision", history.AfterParameter)
	}
	var since time.Time
	if query.Has(history.SinceParameter) {
		if since, err = time.Parse(time.RFC3339, query.Get(history.SinceParameter)); err != nil {
			return badRequest("%s must be a time, as in 2026-01-31T14:05:00Z", history.SinceParameter)
		}
	}
	past := x.Registry.VisibleChanges(x.req, int64(after))
	var revisions []history.Revision
	var entries []*resource.Entry
	add := func(revision history.Revision, entry *resource.Entry) {
		revision.Namespace, revision.Name = entry.Namespace(), entry.Name()
		revisions, entries = append(revisions, revision), append(entries, entry)
	}
	begun := map[string]bool{}
	for _, event := range past.Events {
		revision, entry := revisionOf(event)
		if name != "" && entry.Name() != name || !begun[entry.Key] && event.Time.Before(since) {
			continue
		}
		if !begun[entry.Key] && event.Prev != nil {
			add(history.Revision{Revision: event.Prev.Revision, Type: history.Existing}, event.Prev)
		}
		begun[entry.Key] = true
		add(revision, entry)
	}
	return x.sendHistory(past, revisions, entries, nil)
}
