package egress_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keelson/keelson/internal/egress"
)

func TestASharedCallOutlivesItsFirstCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, calls := egress.NewResponseCache[int](), 0
		ask := func(ctx context.Context) (int, time.Duration, error) {
			calls++
			time.Sleep(time.Minute)
			return 7, 0, ctx.Err()
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := cache.GetOrShare(impatient, "question", ask); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the first caller got %v", err)
		}
		var others sync.WaitGroup
		for range 10 {
			others.Go(func() {
				if got, err := cache.GetOrShare(t.Context(), "question", ask); got != 7 || err != nil {
					t.Errorf("another caller got %d, %v", got, err)
				}
			})
		}
		others.Wait()
		if calls != 1 {
			t.Errorf("there were %d calls", calls)
		}
	})
}

func TestAPanicInASharedCallIsAnError(t *testing.T) {
	_, err := egress.NewResponseCache[int]().GetOrShare(t.Context(), "question", func(context.Context) (int, time.Duration, error) { panic("broken") })
	if err == nil {
		t.Error("there was no error")
	}
}
