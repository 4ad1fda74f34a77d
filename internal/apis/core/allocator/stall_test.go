package allocator_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A slowJournal keeps nothing, and takes two seconds over a batch that has the Service "late".
type slowJournal struct{}

func (slowJournal) Watermarks() (mvcc.Watermarks, error) { return mvcc.Watermarks{}, nil }
func (slowJournal) Replay(func(mvcc.Record) error) error { return nil }
func (slowJournal) Space() mvcc.Space                    { return mvcc.Space{} }
func (slowJournal) Shrink() (bool, error)                { return false, nil }
func (slowJournal) Close() error                         { return nil }

func (slowJournal) Append(batch mvcc.Batch) error {
	for _, record := range batch.Records {
		if record.Entry.Key == "default/late" {
			time.Sleep(2 * time.Second)
		}
	}
	return nil
}

func TestServiceThatIsStoredAfterItsTimeoutKeepsWhatItTook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClusterOn(t, slowJournal{}, "127.1.0.0/24")
		before := len(c.recorded())
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := c.services.Create(ctx, newService("late", corev1.ServiceTypeNodePort)); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want a timeout", err)
		}
		time.Sleep(2 * time.Second)
		c.expect(before + 2)
	})
}
