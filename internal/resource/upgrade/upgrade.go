// Package upgrade takes a data directory from the level that it was last served at to another, in place.
//
// An object is stored with its defaults, and with the values that field selectors ask about, so that reads decode nothing.
// Both depend on the level. At a change of level, each record's header is therefore worked out again: it gets today's
// selectable fields, and is marked raw if today's defaults would change the object. Reads then give it those defaults,
// as kube-apiserver's do. An object's bytes and revision never change.
//
// Until the last transaction, the journal has the former release and a stamp that no level has.
// So after a crash the next start, at either level, simply does the work again.
package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A Target is a level, and the resources that a server has at it.
type Target struct {
	Level level.Level
	// Resources are all that can be stored.
	Resources []*resource.Resource
	// IsServed reports whether clients would see a resource that the level has.
	IsServed func(*resource.Resource) bool
}

// batchBytes bounds the memory of one transaction.
const batchBytes = 8 << 20

// Journal brings a journal that no store has opened yet to the target. Going to an earlier release drops
// the history, and fails, with nothing changed, if that release lacks the kind or a field of a live object.
func Journal(ctx context.Context, journal mvcc.Journal, target Target) error {
	marks, err := journal.Watermarks()
	if err != nil {
		return err
	}
	from, err := marks.Level.Release()
	if err != nil {
		return err
	}
	p := newPlan(target, target.Level.Release() < from)
	if err := p.read(ctx, journal); err != nil {
		return err
	}
	if len(p.losses) > 0 {
		return fmt.Errorf("its objects are of Kubernetes %s, and %s would lose %s: remove each with a server at %[1]s, or stay there",
			from, target.Level.Release(), p.describeLosses())
	}
	// A batch lists only the compact revisions that it moves.
	marks.CompactRevisions, marks.Level = nil, level.Unfinished(from)
	batch, size := mvcc.Batch{Watermarks: marks}, 0
	for _, record := range p.replace {
		batch.Replace, size = append(batch.Replace, record), size+record.Entry.Body.Len()
		if size > batchBytes {
			if err := errors.Join(journal.Append(batch), ctx.Err()); err != nil {
				return err
			}
			batch.Replace, size = nil, 0
		}
	}
	batch.Watermarks.Level = target.Level.Stamp()
	if p.down {
		// Past revisions may have what the release lacks, and a watch would serve them.
		batch.Drop, batch.Watermarks.Forgotten, batch.Watermarks.CompactRevision = p.past, marks.Revision, marks.Revision
	}
	return journal.Append(batch)
}

// Empty is Journal for one that has never had a record. The stamp is written with the first, which spares a start an fsync.
func Empty(journal mvcc.Journal, l level.Level) mvcc.Journal { return stamped{journal, l.Stamp()} }

type stamped struct {
	mvcc.Journal
	stamp level.Stamp
}

// Watermarks implements mvcc.Journal. A store puts these marks, moved on, into every batch.
func (s stamped) Watermarks() (mvcc.Watermarks, error) {
	marks, err := s.Journal.Watermarks()
	marks.Level = s.stamp
	return marks, err
}

// A plan is what one reading of the journal finds to do.
type plan struct {
	target Target
	// down says that the target's release is earlier than the journal's.
	down bool
	// stored has the stored version of each collection, and kept the collections that the target has.
	stored map[string]*resource.Resource
	kept   map[string]bool

	replace []mvcc.Record
	// live has the revision of each object, and past all others. Only going down needs them, and losses.
	live   map[place]int64
	past   []int64
	losses map[place]string
}

type place struct{ collection, key string }

func newPlan(target Target, down bool) *plan {
	p := &plan{
		target: target, down: down, stored: map[string]*resource.Resource{}, kept: map[string]bool{},
		live: map[place]int64{}, losses: map[place]string{},
	}
	for _, res := range target.Resources {
		collection := res.Storage.Collection
		if !res.Storage.Encoding.Converts {
			p.stored[collection] = res
		}
		// A kind that every level has is not lost to this one, whatever --runtime-config says.
		if res.Span == (level.Span{}) || target.Level.Has(res.Span) && target.IsServed(res) {
			p.kept[collection] = true
		}
	}
	return p
}

func (p *plan) read(ctx context.Context, journal mvcc.Journal) error {
	// The journal would report a failure of ours as damage.
	var failure error
	err := journal.Replay(func(record mvcc.Record) error {
		failure = cmp.Or(ctx.Err(), p.visit(ctx, record))
		return failure
	})
	return cmp.Or(failure, err)
}

func (p *plan) visit(ctx context.Context, record mvcc.Record) error {
	entry, at := record.Entry, place{record.Collection, record.Entry.Key}
	if p.down {
		p.noteRevision(at, entry)
	}
	// A custom resource is read by its definition, which knows no level.
	res := p.stored[record.Collection]
	if res == nil || entry.Body.IsZero() {
		return nil
	}
	objects, err := res.Storage.Encoding.Decode(ctx, [][]byte{entry.Data()})
	if err != nil {
		return fmt.Errorf("%s %s cannot be read: %w", res.Kind, entry.Key, err)
	}
	obj := objects[0]
	obj.GetObjectKind().SetGroupVersionKind(res.Body)
	if p.down {
		if !p.kept[record.Collection] {
			p.losses[at] = "the kind " + res.Kind
		} else if field := p.target.Level.Codec().StripUnknown(obj); field != "" {
			p.losses[at] = "the field " + field + " of " + res.Kind
		}
	}
	header := currentHeader(res, obj, entry.Header)
	if header.SchemaID != entry.SchemaID || header.Fields.Encoded() != entry.Fields.Encoded() {
		record.Entry = &mvcc.Entry{Key: entry.Key, Revision: entry.Revision, Body: entry.Body, Header: header}
		p.replace = append(p.replace, record)
	}
	return nil
}

func (p *plan) noteRevision(at place, entry *mvcc.Entry) {
	if replaced, found := p.live[at]; found {
		p.past = append(p.past, replaced)
	}
	delete(p.losses, at)
	p.live[at] = entry.Revision
	if entry.Body.IsZero() {
		delete(p.live, at)
		p.past = append(p.past, entry.Revision)
	}
}

// currentHeader returns the header that a stored object has by the resource's rules. It gives obj its defaults.
func currentHeader(res *resource.Resource, obj resource.Object, stored mvcc.Header) mvcc.Header {
	if !res.HasGeneratedSchema() {
		return stored // a program's own rules are the same at every level
	}
	asStored := obj.DeepCopyObject()
	res.Default(obj)
	stored.Fields = res.Header(obj).Fields
	if !validation.Equal(asStored, runtime.Object(obj)) {
		stored.SchemaID = resource.RawSchemaID
	}
	return stored
}

// describeLosses names each thing that would be lost, and one object that has it.
func (p *plan) describeLosses() string {
	keys := map[string][]string{}
	for at, loss := range p.losses {
		keys[loss] = append(keys[loss], at.key)
	}
	var parts []string
	for _, loss := range slices.Sorted(maps.Keys(keys)) {
		part := fmt.Sprintf("%s (%q", loss, slices.Min(keys[loss]))
		if others := len(keys[loss]) - 1; others > 0 {
			part += fmt.Sprintf(" and %d more", others)
		}
		parts = append(parts, part+")")
	}
	return strings.Join(parts, ", ")
}
