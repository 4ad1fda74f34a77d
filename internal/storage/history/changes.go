package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// The query parameters of a list's history: it has the writes after a revision, and from a time on.
const AfterParameter, SinceParameter = "afterRevision", "sinceTime"

// A Query selects writes. Each field that is set narrows it.
type Query struct {
	// Types must all be readable. Without them, each type is read that can be.
	Types Resources
	// WithEvents adds Events to Types, if they can be read.
	WithEvents      bool
	Namespace, Name string
	User            string
	// Since is a revision after which to begin, or a time at which to.
	Since Mark
	Shown Shown
}

// A Write is a revision of one object among many.
type Write struct {
	// ObjectType is the type in kubectl's TYPE/NAME.
	ObjectType string `json:"objectType"`
	Revision
	// Fields are the paths of what a modification changed.
	Fields []string `json:"fields,omitempty"`
	// Previous is the state that a modification replaced, and PreviousRevision that state's revision.
	Previous         json.RawMessage `json:"previous,omitempty"`
	PreviousRevision int64           `json:"previousRevision,omitempty"`
}

// Subject returns TYPE/NAME.
func (w Write) Subject() string { return w.ObjectType + "/" + w.Name }

// Changes are the writes that a query found, the oldest first.
type Changes struct {
	Kind       string `json:"kind"`
	APIVersion string `json:"apiVersion"`
	// Notes say what is missing, and why.
	Notes  []string `json:"notes,omitempty"`
	Writes []Write  `json:"changes"`
}

// A Reader reads the writes that a query selects, each once.
type Reader struct {
	client  *Client
	query   Query
	sources []*source
}

// A source is the history of one resource, and how far it has been read.
type source struct {
	Resource
	required bool
	after    int64
	// masks are by namespace and name.
	masks map[string]masks
	// The last reading left these.
	head   History
	writes []Write
	missed bool
	err    error
}

// NewReader returns a reader of a server that has these resources.
func (c *Client) NewReader(all Resources, q Query) *Reader {
	r := &Reader{client: c, query: q}
	for _, resource := range q.Types {
		r.add(resource, true)
	}
	r.discover(all)
	return r
}

// discover adds those of a server's resources that the query takes without naming them, and returns the new ones.
func (r *Reader) discover(all Resources) []*source {
	known := len(r.sources)
	for _, resource := range all {
		wanted := len(r.query.Types) == 0 || r.query.WithEvents && resource.String() == "events"
		inScope := resource.Namespaced() || r.query.Namespace == ""
		// events.k8s.io serves the same objects as the core group.
		if wanted && inScope && slices.Contains(resource.Verbs, "watch") && resource.String() != "events.events.k8s.io" {
			r.add(resource, false)
		}
	}
	return r.sources[known:]
}

func (r *Reader) add(resource Resource, required bool) {
	if !slices.ContainsFunc(r.sources, func(s *source) bool { return s.String() == resource.String() }) {
		r.sources = append(r.sources, &source{Resource: resource, required: required, after: r.query.Since.Revision, masks: map[string]masks{}})
	}
}

// Read returns the retained writes. It fails if it can read no type at all.
func (r *Reader) Read(ctx context.Context) (*Changes, error) {
	changes, err := r.read(ctx, r.sources)
	if err != nil || slices.ContainsFunc(r.sources, func(s *source) bool { return s.err == nil }) {
		return changes, err
	}
	if len(r.sources) == 0 {
		return nil, errors.New("the server has no type with a history")
	}
	return nil, r.explain(ctx, r.sources[0])
}

func (r *Reader) read(ctx context.Context, sources []*source) (*Changes, error) {
	var readings errgroup.Group
	readings.SetLimit(4)
	for _, s := range sources {
		readings.Go(func() error {
			s.err = r.fetch(ctx, s)
			var refused *refusal
			if s.err != nil && (s.required || !errors.As(s.err, &refused) && !errors.Is(s.err, errNotOffered)) {
				return r.explain(ctx, s)
			}
			return nil
		})
	}
	if err := readings.Wait(); err != nil {
		return nil, err
	}
	changes := &Changes{Kind: "Changes", APIVersion: View().GroupVersion().String(), Writes: []Write{}, Notes: notesOn(sources)}
	replica := false
	for _, s := range sources {
		changes.Writes, replica = append(changes.Writes, s.writes...), replica || s.head.Replica
		s.writes = nil
	}
	slices.SortStableFunc(changes.Writes, func(a, b Write) int {
		byRevision := cmp.Compare(a.Revision.Revision, b.Revision.Revision)
		if replica { // the revisions may be those of several etcd clusters
			return cmp.Or(a.Time.Compare(b.Time), byRevision)
		}
		return byRevision
	})
	return changes, nil
}

func (r *Reader) explain(ctx context.Context, s *source) error {
	switch {
	case !slices.Contains(s.Verbs, "watch"):
		return fmt.Errorf("%s cannot be watched, and so have no history", s)
	case errors.Is(s.err, errNotOffered):
		return r.client.errNoHistory(ctx, s.Resource)
	case hasCode(s.err, http.StatusForbidden):
		return fmt.Errorf("%w (the history of a type needs both list and watch)", s.err)
	}
	return s.err
}

// call returns a get of a source's list.
func (r *Reader) call(s *source, accept string) (Call, error) {
	at, err := s.ListPath(r.query.Namespace)
	query := url.Values{}
	if r.query.Name != "" {
		query.Set("fieldSelector", fields.OneTermEqualSelector(metav1.ObjectNameField, r.query.Name).String())
		err = cmp.Or(err, checkName(r.query.Name))
	}
	return Call{Method: http.MethodGet, Path: at, Accept: accept, Query: query}, err
}

// fetch reads what a source has gained.
func (r *Reader) fetch(ctx context.Context, s *source) error {
	list, err := r.call(s, MediaType)
	if err != nil {
		return err
	}
	since := r.query.Since.Time
	list.Query.Set(AfterParameter, strconv.FormatInt(s.after, 10))
	if !since.IsZero() {
		list.Query.Set(SinceParameter, since.UTC().Format(time.RFC3339Nano))
	}
	var h History
	if err := r.client.do(ctx, list, &h); err != nil {
		return err
	}
	if s.writes, err = r.writesOf(s, h.Revisions); err != nil {
		return err
	}
	s.missed = h.Since.Revision > s.after && !h.Since.Time.Before(since)
	h.Revisions = nil
	s.head, s.after = h, max(s.after, h.Latest)
	return nil
}

// writesOf redacts revisions, and sets each beside the one before it of the same object.
func (r *Reader) writesOf(s *source, revisions []Revision) ([]Write, error) {
	type state struct {
		Revision
		decoded map[string]any
	}
	var writes []Write
	last := map[string]state{}
	for _, revision := range revisions {
		key, now := revision.Namespace+"/"+revision.Name, state{Revision: revision}
		if s.holdsSecrets() && s.masks[key] == nil {
			s.masks[key] = masks{}
		}
		if revision.Object != nil {
			err := utiljson.Unmarshal(revision.Object, &now.decoded)
			if err == nil {
				r.query.Shown.redact(s.Resource, s.masks[key], now.decoded)
				now.Object, err = json.Marshal(now.decoded)
			}
			if err != nil {
				return nil, fmt.Errorf("cannot read revision %d: %w", revision.Revision, err)
			}
		}
		before := last[key]
		last[key] = now
		if revision.Type == Existing || r.query.User != "" && revision.User != r.query.User {
			continue
		}
		write := Write{ObjectType: s.objectType(), Revision: now.Revision}
		if revision.Type == Modified && before.Object != nil && now.Object != nil {
			write.Previous, write.PreviousRevision = before.Object, before.Revision.Revision
			write.Fields = changedFields(before.decoded, now.decoded)
		}
		writes = append(writes, write)
	}
	return writes, nil
}

// notesOn says what the last readings of some sources could not show.
func notesOn(sources []*source) []string {
	var notes, forbidden, missed []string
	var complete time.Time
	for _, s := range sources {
		switch {
		case hasCode(s.err, http.StatusForbidden):
			forbidden = append(forbidden, s.String())
		case errors.Is(s.err, errNotOffered):
			notes = append(notes, fmt.Sprintf("Left out: %s, which an extension server stores.", s))
		case s.err != nil:
			notes = append(notes, fmt.Sprintf("Left out: %s: %v", s, s.err))
		case s.missed:
			missed = append(missed, s.String())
			if s.head.Since.Time.After(complete) {
				complete = s.head.Since.Time
			}
		}
	}
	if len(forbidden) > 0 {
		notes = append(notes, fmt.Sprintf("Left out, since you may not both list and watch them: %s.", some(forbidden, 5)))
	}
	if len(missed) > 0 {
		notes = append(notes, fmt.Sprintf("Changes before %s may be missing, of %s (--history-age, --history-size).", stamp(complete, time.Local), some(missed, 5)))
	}
	if slices.ContainsFunc(sources, func(s *source) bool { return s.head.Replica }) {
		notes = append(notes, replicaCaveat)
	}
	return notes
}

// some lists the first few of many names.
func some(names []string, few int) string {
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}
