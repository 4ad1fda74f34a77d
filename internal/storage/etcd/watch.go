package etcd

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
)

// A watch is one stream of the changes under the prefix, from one member. It uses etcd's
// protocol directly, since the client library resumes a broken watch unasked and unchecked.
type watch struct {
	member *member
	stream etcdserverpb.Watch_WatchClient
	end    context.CancelCauseFunc
	// sending is held for a request, of which a stream takes one at a time.
	sending sync.Mutex
	// held are the events of a revision of which more may follow. They are the follower's own.
	held []*mvccpb.Event

	// responses counts what has arrived, and answersProgress says that a request for progress has been answered.
	responses       atomic.Int64
	answersProgress atomic.Bool
	// lastSkip is when a revision last turned out to have no event, in Unix nanoseconds.
	lastSkip atomic.Int64

	// The rest is the barrier's own. quiet is the last sign of life while it was waiting.
	quiet struct {
		since               time.Time
		responses, received int64
		wrote               bool
	}
	neededWrite bool
}

// openWatch returns a watch from a revision on. Its stream fails once ctx ends.
func (r *Remote) openWatch(ctx context.Context, end context.CancelCauseFunc, from int64) (*watch, error) {
	m, prefix := r.members.preferred.Load(), r.config.Prefix
	stream, err := etcdserverpb.NewWatchClient(m.client.ActiveConnection()).Watch(ctx, grpc.MaxCallRecvMsgSize(math.MaxInt32))
	if err != nil {
		return nil, err
	}
	// kine answers requests for progress only on a watch that has ProgressNotify.
	return &watch{member: m, stream: stream, end: end}, stream.Send(&etcdserverpb.WatchRequest{
		RequestUnion: &etcdserverpb.WatchRequest_CreateRequest{CreateRequest: &etcdserverpb.WatchCreateRequest{
			Key: []byte(prefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(prefix)), StartRevision: from, Fragment: true, ProgressNotify: true,
		}},
	})
}

// next returns the events of one or more whole revisions, which are all that there are up to the one that it returns too.
func (w *watch) next() (events []*mvccpb.Event, upTo int64, err error) {
	for {
		response, err := w.stream.Recv()
		switch {
		case err != nil:
			return nil, 0, rpctypes.Error(err)
		case response.CompactRevision != 0:
			return nil, 0, rpctypes.ErrCompacted
		case response.Canceled:
			return nil, 0, errors.New("etcd ended the watch: " + response.CancelReason)
		case response.Created:
			continue
		case len(response.Events) == 0:
			if response.WatchId == clientv3.InvalidWatchID {
				w.answersProgress.Store(true)
			}
			if len(w.held) > 0 {
				continue
			}
			return nil, response.Header.GetRevision(), nil
		}
		w.responses.Add(1)
		events, w.held = append(w.held, response.Events...), nil
		if response.Fragment {
			whole, last := len(events), events[len(events)-1].Kv.ModRevision
			for whole > 0 && events[whole-1].Kv.ModRevision == last {
				whole--
			}
			events, w.held = events[:whole:whole], events[whole:]
		}
		if len(events) > 0 {
			// The header's revision may be ahead of what has been sent.
			return events, events[len(events)-1].Kv.ModRevision, nil
		}
	}
}

func (w *watch) requestProgress() {
	w.sending.Lock()
	defer w.sending.Unlock()
	request := &etcdserverpb.WatchRequest_ProgressRequest{ProgressRequest: &etcdserverpb.WatchProgressRequest{}}
	_ = w.stream.Send(&etcdserverpb.WatchRequest{RequestUnion: request}) // the follower learns of a broken stream
}

// skipsRevisions reports whether keys outside the prefix have been written of late.
func (w *watch) skipsRevisions() bool {
	return time.Now().UnixNano()-w.lastSkip.Load() < int64(10*time.Second)
}

// beginWait starts the clock of the watch's silence, unless that is running since an earlier wait that was in vain.
func (w *watch) beginWait() {
	responses, received := w.responses.Load(), w.member.received.Load()
	if q := &w.quiet; q.since.IsZero() || responses != q.responses || received-q.received >= chatterBytes {
		q.since, q.responses, q.received, q.wrote = time.Now(), responses, received, false
	}
}

const (
	// writeAfter is how long a request for progress gets before a write takes its place.
	writeAfter = 250 * time.Millisecond
	// How long a watch may be silent and behind: on a member that another has been quicker than, and on any.
	leaveAfter, reopenAfter = 300 * time.Millisecond, 3 * time.Second
)

var errStalled = errors.New("the watch has stalled")

// prompt does what may bring a watch that is behind up to date. One that is receiving is left to do so, however slowly.
func (r *Remote) prompt(ctx context.Context, w *watch) {
	w.beginWait()
	silence, canAsk := time.Since(w.quiet.since), w.answersProgress.Load()
	switch {
	case silence > leaveAfter && w.member != r.members.preferred.Load(), silence > reopenAfter<<r.follower.vainWatches.Load():
		w.end(errStalled)
	case !w.quiet.wrote && (silence > writeAfter || w.neededWrite && !canAsk && w.skipsRevisions()):
		// etcd's gRPC proxy answers no request for progress, and kine looks for another kine's writes only now and then.
		w.quiet.wrote, w.neededWrite = true, true
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, _ = r.touch(ctx, r.config.Prefix+progressKey, 0) // if it fails, the watch is opened anew
	case canAsk || !w.neededWrite:
		w.requestProgress()
	}
}
