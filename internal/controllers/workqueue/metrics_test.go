package workqueue

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"
)

func TestLoadsFollowAQueue(t *testing.T) {
	inFixture(t, func(f fixture) {
		release, failed := make(chan struct{}), false
		q := f.NewQueue("test", func(_ context.Context, key Key) error {
			<-release
			if key.Name == "0" && !failed {
				failed = true
				return errors.New("failed")
			}
			return nil
		})
		expect := func(want string) {
			load := f.Loads()[0]
			got := fmt.Sprintf("%d added, %d retried, %d waiting, %s unfinished, %s longest",
				load.Counts.Adds.Load(), load.Counts.Retries.Load(), load.Depth, load.Unfinished, load.Longest)
			if got != want {
				f.Errorf("got %s, want %s", got, want)
			}
		}
		f.run()
		for i := range laneWorkers + 2 {
			q.Add(Key{Namespace: "one", Name: fmt.Sprint(i)})
		}
		time.Sleep(time.Second)
		expect("34 added, 0 retried, 2 waiting, 32s unfinished, 1s longest")
		close(release)
		time.Sleep(time.Second)
		expect("35 added, 1 retried, 0 waiting, 0s unfinished, 0s longest")
	})
}
