package history

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"
)

const (
	// gathering is how long writes are let to gather before they are read, so that those of several types come in order.
	gathering = 200 * time.Millisecond
	// rediscovery is how often a reader that follows all types looks for new ones.
	rediscovery = 5 * time.Second
)

// Follow hands on the writes that come after Read, until something fails or the context ends.
// A watch does not tell who wrote, so it serves only to learn when there is more to read.
func (r *Reader) Follow(ctx context.Context, handle func(*Changes) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	written := make(chan *source)
	ticker := time.NewTicker(rediscovery)
	defer ticker.Stop()
	if len(r.query.Types) > 0 {
		ticker.Stop()
	}
	for sources := slices.Clone(r.sources); ; {
		for _, s := range sources {
			if s.err == nil {
				go r.await(ctx, s, written)
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case s := <-written:
			sources = gather(s, written)
		case <-ticker.C:
			all, err := r.client.Resources(ctx)
			if err != nil {
				return err
			}
			// A type that was removed may be defined again, and a server that was busy may answer now.
			r.sources = slices.DeleteFunc(r.sources, func(s *source) bool { return hasCode(s.err, http.StatusNotFound) })
			sources = slices.DeleteFunc(slices.Clone(r.sources), func(s *source) bool {
				var refused *refusal
				return !errors.As(s.err, &refused) || refused.code < http.StatusTooManyRequests
			})
			sources = append(sources, r.discover(all)...)
		}
		changes, err := r.read(ctx, sources)
		if err == nil {
			err = handle(changes)
		}
		if err != nil {
			return err
		}
	}
}

func gather(first *source, written <-chan *source) []*source {
	sources, enough := []*source{first}, time.After(gathering)
	for {
		select {
		case s := <-written:
			sources = append(sources, s)
		case <-enough:
			return sources
		}
	}
}

// await sends a source once it has a write, or its watch has ended. The reading that follows reports any failure.
func (r *Reader) await(ctx context.Context, s *source, written chan<- *source) {
	watch, _ := r.call(s, "application/json") // the same path has been read
	watch.Query.Set("watch", "true")
	watch.Query.Set("resourceVersion", strconv.FormatInt(s.after, 10))
	if body, err := r.client.open(ctx, watch); err == nil {
		_, _ = body.Read(make([]byte, 1))
		_ = body.Close()
	}
	select {
	case written <- s:
	case <-ctx.Done():
	}
}
