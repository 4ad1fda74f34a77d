package rest

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

const (
	bookmarkEvery = time.Minute
	// lastBookmarkLead is how long before a watch times out its client is told where to resume.
	lastBookmarkLead = 2 * time.Second
	// sendLastBookmark is how long a client that has stopped reading may hold up the end of its watch.
	sendLastBookmark = 500 * time.Millisecond
	// manyChanges is how far behind a watch is taken to be on its own. Those that keep up share each event's encoding.
	manyChanges = 256
)

// A watchSession sends one watch's events.
type watchSession struct {
	*exchange
	registry.Stream
	options   *registry.ListOptions
	deadline  time.Time
	appendOne appender
	out       *eventWriter
}

func (x *exchange) watch() error {
	options, err := x.listOptions()
	if err != nil {
		return err
	}
	if x.as.View.Kind == metadataListView {
		return x.errWrongView("is not a list", x.req.Resource.Kind)
	}
	s := &watchSession{exchange: x, options: options, deadline: time.Now().Add(x.watchTimeout(options))}
	if s.appendOne, err = x.objectAppender(); err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(x.req.Context, s.deadline)
	defer cancel()
	x.req.Context = ctx
	if s.Stream, err = x.Registry.Watch(x.req, options); err != nil {
		return err
	}
	if s.Watcher != nil {
		ctx = s.Watcher.Context()
	}
	series := x.Metrics.Watches(x.req.Resource.GroupResource().WithVersion(x.r.Version))
	run := func(out *eventWriter) {
		s.out, out.protobuf, out.series = out, x.as.Format == codec.Protobuf, series
		if err := s.run(ctx); err != nil && ctx.Err() == nil {
			s.fail(err)
		} else if errors.Is(context.Cause(ctx), mvcc.ErrCompacted) {
			s.fail(apierrors.NewResourceExpired("The resourceVersion for the provided watch is too old."))
		}
	}
	if isWebSocket(x.r.Request) {
		streamOverWebSocket(ctx, cancel, x, run)
	} else {
		compress := ptr.Deref(options.SendInitialEvents, false) && options.AllowWatchBookmarks &&
			acceptsGzip(x.r) && x.r.Level.Enabled("WatchListCompression")
		streamOverHTTP(ctx, x, compress, run)
	}
	if errors.Is(context.Cause(ctx), mvcc.ErrTooSlow) {
		series.CutOff()
	}
	return nil
}

// watchTimeout spreads the ends of watches that have no timeout, so that they do not all return at once.
func (x *exchange) watchTimeout(options *registry.ListOptions) time.Duration {
	const longest = 1 << 32 // seconds, well within a Duration
	if seconds := ptr.Deref(options.TimeoutSeconds, 0); seconds != 0 {
		return time.Duration(max(-1, min(seconds, longest))) * time.Second
	}
	return x.MinWatchTimeout + rand.N(x.MinWatchTimeout+1)
}

func (s *watchSession) run(ctx context.Context) error {
	if s.Failure != nil {
		return s.Failure
	}
	if err := s.sendInitial(); err != nil {
		return err
	}
	var bookmarks <-chan time.Time
	if s.options.AllowWatchBookmarks {
		bookmarks = s.nextBookmark()
	}
	var retired <-chan struct{}
	if res := s.req.Resource; res.Removable() {
		retired = s.Retired(res)
	}
	sender, err := limitedSender{limit: s.sending}, s.out.flush()
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-s.Watcher.Ready():
			err = sender.run(s.sendChanges)
		case <-retired:
			return s.sendChanges()
		case <-bookmarks:
			bookmarks = s.nextBookmark()
			reached := s.Registry.RevisionOf(s.req.Resource)
			// A watcher that has been cut off is missing changes, and must not be moved past them.
			if err = s.sendChanges(); err == nil && ctx.Err() == nil && reached >= s.Revision {
				err = cmp.Or(s.sendBookmark(reached, nil), s.out.flush())
			}
		}
	}
	return err
}

func (s *watchSession) nextBookmark() <-chan time.Time {
	wait := min(bookmarkEvery, time.Until(s.deadline)-lastBookmarkLead)
	if wait <= 0 {
		return nil
	}
	return time.After(wait)
}

func (s *watchSession) sendInitial() error {
	send := s.sendEntry
	if len(s.Initial) > 1 {
		send = s.bulkSender()
	}
	for _, entry := range s.Initial {
		if err := send(watch.Added, entry); err != nil {
			return err
		}
	}
	s.Initial = nil
	if ptr.Deref(s.options.SendInitialEvents, false) && s.options.AllowWatchBookmarks {
		return s.sendBookmark(s.Revision, map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	}
	return nil
}

// bulkSender returns a sendEntry that renders entries as a list would, so that an informer
// that starts, or a watch that catches up, leaves as little in the cache.
func (s *watchSession) bulkSender() func(watch.EventType, *resource.Entry) error {
	if s.as.View.Kind == tableView {
		return s.sendEntry
	}
	list := s.itemRenderer().forList()
	return func(eventType watch.EventType, entry *resource.Entry) error {
		if !list.direct(entry) {
			return s.sendEntry(eventType, entry)
		}
		item, err := list.directItem(entry)
		if err != nil {
			return err
		}
		return s.out.write(eventType, func(out []byte) ([]byte, error) { return list.appendObject(out, item), nil })
	}
}

// sendChanges sends and flushes all that is queued.
func (s *watchSession) sendChanges() error {
	changes, failure := s.Watcher.Take()
	defer s.Watcher.Release()
	send := s.sendEntry
	if len(changes) >= manyChanges {
		send = s.bulkSender()
	}
	for _, change := range changes {
		if err := send(change.Type, change.Entry()); err != nil {
			return err
		}
		s.Revision = change.Event.Revision
	}
	return cmp.Or(failure, s.out.flush())
}

func (s *watchSession) sendEntry(eventType watch.EventType, entry *resource.Entry) error {
	return s.out.write(eventType, func(out []byte) ([]byte, error) { return s.appendOne(out, resource.Result{Entry: entry}) })
}

func (s *watchSession) sendBookmark(revision int64, annotations map[string]string) error {
	mark := s.req.Resource.New()
	mark.SetResourceVersion(strconv.FormatInt(revision, 10))
	mark.SetAnnotations(annotations)
	return s.out.write(watch.Bookmark, func(out []byte) ([]byte, error) { return s.appendOne(out, resource.Result{Object: mark}) })
}

// fail tells the client why its watch ends, if it still listens.
func (s *watchSession) fail(cause error) {
	err := s.out.write(watch.Error, func(out []byte) ([]byte, error) {
		status, err := Marshal(s.as.Format, StatusOf(cause))
		return append(out, status...), err
	})
	if err == nil {
		_ = s.out.flush() // nothing more could be done
	}
}
