package workqueue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A fixture is a manager on an empty store. Its tests run on synctest's clock, so their times are exact.
type fixture struct {
	*testing.T
	*Manager
	store *mvcc.Store
}

func inFixture(t *testing.T, test func(f fixture)) {
	synctest.Test(t, func(t *testing.T) {
		memory, err := mvcc.Open(mvcc.Options{})
		if err != nil {
			t.Fatal(err)
		}
		reg := registry.New(registry.Config{Store: memory, Now: time.Now})
		test(fixture{t, NewManager(t.Context(), reg, slog.New(slog.DiscardHandler)), memory})
	})
}

func (f fixture) run() {
	var running sync.WaitGroup
	running.Go(func() { f.Manager.Run(0) })
	f.Cleanup(running.Wait)
}

func (f fixture) create(name string) {
	object := corev1.ConfigMap{}
	object.Name = name
	data, err := object.Marshal()
	if err == nil {
		_, err = f.store.Commit(mvcc.Write{Collection: "things", Key: name, Data: data})
	}
	if err != nil {
		f.Error(err)
	}
}

func TestStuckKeysHoldUpOnlyTheirLanes(t *testing.T) {
	inFixture(t, func(f fixture) {
		const namespaces = 50
		var stuck, done atomic.Int64
		q := f.NewQueue("test", func(ctx context.Context, key Key) error {
			if key.Namespace == "free" {
				done.Add(1)
				return nil
			}
			stuck.Add(1)
			<-ctx.Done()
			return nil
		})
		f.run()
		for i := range namespaces * 100 {
			q.Add(Key{Namespace: fmt.Sprint(i % namespaces), Name: fmt.Sprint(i)})
		}
		synctest.Wait()
		if stuck.Load() != queueWorkers {
			f.Errorf("%d syncs began at once, want %d", stuck.Load(), queueWorkers)
		}
		q.Add(Key{Namespace: "free"})
		time.Sleep(time.Hour)
		if done.Load() != 1 || stuck.Load() != namespaces*laneWorkers {
			f.Errorf("%d free keys were synced beside %d stuck ones, want 1 beside %d", done.Load(), stuck.Load(), namespaces*laneWorkers)
		}
	})
}

func TestKeyAddedDuringItsSyncIsSyncedOnceMore(t *testing.T) {
	inFixture(t, func(f fixture) {
		var syncs atomic.Int64
		proceed := make(chan struct{})
		q := f.NewQueue("test", func(context.Context, Key) error {
			syncs.Add(1)
			<-proceed
			return nil
		})
		for range 5 {
			q.Add(Key{Name: "a"})
			synctest.Wait()
		}
		if syncs.Load() != 1 {
			f.Errorf("%d syncs of one key overlap", syncs.Load())
		}
		close(proceed)
		synctest.Wait()
		if syncs.Load() != 2 || q.states != nil {
			f.Errorf("got %d syncs and the states %v, want 2 and none", syncs.Load(), q.states)
		}
	})
}

func TestBackoffIsPerKeyAndDoublesUpToAMinute(t *testing.T) {
	inFixture(t, func(f fixture) {
		var bad, good atomic.Int64
		q := f.NewQueue("test", func(_ context.Context, key Key) error {
			if key.Name == "good" {
				good.Add(1)
				return nil
			}
			bad.Add(1)
			return errors.New("refused")
		})
		f.run()
		q.Add(Key{Name: "bad"})
		q.Add(Key{Name: "good"})
		// The first 14 waits take 82 seconds, and each of the others a minute.
		time.Sleep(82*time.Second + 10*time.Minute)
		if bad.Load() != 25 || good.Load() != 1 {
			f.Errorf("got %d and %d syncs, want 25 and 1", bad.Load(), good.Load())
		}
	})
}

func TestSettle(t *testing.T) {
	inFixture(t, func(f fixture) {
		var refuse atomic.Bool
		// Each object causes the next, and the last may be refused.
		q := f.NewQueue("chain", func(_ context.Context, key Key) error {
			if len(key.Name) < 5 {
				f.create(key.Name + "x")
			} else if refuse.Load() {
				return errors.New("refused")
			}
			return nil
		})
		f.WatchAll(func(key Key, _ registry.Change) { q.Add(key) })
		f.run()
		refuse.Store(true)
		f.create("x")
		err := f.Settle(f.Context())
		if err == nil || !strings.Contains(err.Error(), "chain: things/xxxxx: refused") {
			f.Errorf("got %v, want the last key's error", err)
		}
		refuse.Store(false)
		if err := f.Settle(f.Context()); err != nil {
			f.Errorf("a key that backs off was not tried again: %v", err)
		}
	})
}

func TestIndexesAreCurrentAndSurviveLostHistory(t *testing.T) {
	inFixture(t, func(f fixture) {
		var names []string
		resets := 0
		f.OnReset(func() { names, resets = nil, resets+1 })
		f.WatchAll(func(key Key, _ registry.Change) { names = append(names, key.Name) })
		expect := func(wantResets int, want ...string) {
			f.Current(func() {
				if !slices.Equal(names, want) || resets != wantResets {
					f.Errorf("got %v after %d resets, want %v after %d", names, resets, want, wantResets)
				}
			})
		}
		f.create("b")
		expect(1, "b")
		f.create("a")
		expect(1, "b", "a")
		f.create("c")
		f.store.CompactAll()
		expect(2, "a", "b", "c")
	})
}

func TestTimers(t *testing.T) {
	inFixture(t, func(f fixture) {
		var fired atomic.Int64
		f.run()
		f.Current(func() {
			f.After(time.Now().Add(time.Minute), func() { fired.Add(1) })
			f.After(time.Now().Add(time.Minute), func() { fired.Add(10) }).Stop()
			f.After(time.Now().Add(time.Hour), func() { fired.Add(100) })
		})
		time.Sleep(2 * time.Minute)
		if fired.Load() != 1 {
			f.Errorf("the timers %03d fired, want 001", fired.Load())
		}
	})
}
