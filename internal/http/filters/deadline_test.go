package filters

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

type deadlineRecorder struct {
	http.ResponseWriter
	deadline time.Time
}

func (r *deadlineRecorder) SetWriteDeadline(deadline time.Time) error {
	r.deadline = deadline
	return nil
}

func TestADeadlineEndsAsAContextDoes(t *testing.T) {
	errGone := errors.New("the client is gone")
	for name, c := range map[string]struct {
		end        func(d *deadline, cancelParent context.CancelCauseFunc)
		err, cause error
	}{
		"in time":         {func(*deadline, context.CancelCauseFunc) { time.Sleep(time.Minute) }, context.DeadlineExceeded, context.DeadlineExceeded},
		"with its parent": {func(_ *deadline, cancel context.CancelCauseFunc) { cancel(errGone) }, context.Canceled, errGone},
		"when answered":   {func(d *deadline, _ context.CancelCauseFunc) { d.end() }, context.Canceled, context.Canceled},
	} {
		for _, withChild := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				parent, cancel := context.WithCancelCause(context.WithValue(t.Context(), deadlineRecorder{}, name))
				defer cancel(nil)
				d := newDeadline(parent, time.Minute, &deadlineRecorder{})
				defer d.end()
				var ctx context.Context = d
				if withChild {
					child, stop := context.WithCancel(d)
					defer stop()
					ctx = child
				}
				at, _ := ctx.Deadline()
				if ctx.Err() != nil || time.Until(at) != time.Minute || ctx.Value(deadlineRecorder{}) != name {
					t.Errorf("%s: it begins with %v, the deadline %v and the value %v", name, ctx.Err(), at, ctx.Value(deadlineRecorder{}))
				}
				c.end(d, cancel)
				synctest.Wait()
				if !errors.Is(ctx.Err(), c.err) || !errors.Is(context.Cause(ctx), c.cause) {
					t.Errorf("%s, with a child %v: it ends with %v, because of %v", name, withChild, ctx.Err(), context.Cause(ctx))
				}
				<-ctx.Done()
			})
		}
	}
}

func TestADeadlineInterruptsOnlyAResponseInProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var late, answered, upgraded deadlineRecorder
		want := time.Now().Add(time.Minute + lateResponse)
		stalled := newDeadline(t.Context(), time.Minute, &late)
		newDeadline(t.Context(), time.Minute, &answered).end()
		newDeadline(t.Context(), time.Minute, &upgraded).spareWrites()
		time.Sleep(time.Hour)
		stalled.end()
		if !late.deadline.Equal(want) || !answered.deadline.IsZero() || !upgraded.deadline.IsZero() {
			t.Errorf("the write deadlines are %v, %v and %v, want only the first, at %v", late.deadline, answered.deadline, upgraded.deadline, want)
		}
	})
}
