package upgrade_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/upgrade"
	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/packed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func targetAt(release level.Release) upgrade.Target {
	l := level.At(release)
	return upgrade.Target{Level: l, Resources: apis.Resources(core.Config{Level: l}, core.Deps{}), IsServed: func(*resource.Resource) bool { return true }}
}

// sets is how many StatefulSets of a megabyte it takes to need several transactions.
const sets = 20

// filled returns a journal of StatefulSets that were written at 1.34.
func filled(t *testing.T) *bolt.Journal {
	journal, err := bolt.Open(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, journal.Close()) })
	resources := targetAt(34).Resources
	res := resources[slices.IndexFunc(resources, func(r *resource.Resource) bool { return r.Kind == "StatefulSet" })]
	batch := mvcc.Batch{Watermarks: mvcc.Watermarks{Revision: sets}}
	for i := range int64(sets) {
		name := fmt.Sprint("s", i)
		data, header, err := res.Encode(t.Context(), &appsv1.StatefulSet{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"a": strings.Repeat("a", 1<<20)}},
		})
		must(t, err)
		batch.Records = append(batch.Records, mvcc.Record{
			Collection: res.Storage.Collection, Entry: &mvcc.Entry{Key: "default/" + name, Revision: i + 1, Body: packed.Plain(data), Header: header},
		})
	}
	must(t, journal.Append(batch))
	return journal
}

// state returns a journal's stamp, how many records it has, and how many of them are raw.
func state(t *testing.T, journal mvcc.Journal) (stamp level.Stamp, records, raw int) {
	marks, err := journal.Watermarks()
	must(t, err)
	must(t, journal.Replay(func(record mvcc.Record) error {
		records++
		if record.Entry.SchemaID == resource.RawSchemaID {
			raw++
		}
		return nil
	}))
	return marks.Level, records, raw
}

func TestOnlyWhatNewDefaultsChangeIsRewritten(t *testing.T) {
	for release, want := range map[level.Release]int{36: 0, 37: sets} {
		journal := filled(t)
		must(t, upgrade.Journal(t.Context(), journal, targetAt(release)))
		if stamp, records, raw := state(t, journal); string(stamp) != release.String() || records != sets || raw != want {
			t.Errorf("at %s: the stamp is %q, and %d of %d records are raw", release, stamp, raw, records)
		}
	}
}

// A crashing journal makes some appends, and no more.
type crashing struct {
	mvcc.Journal
	left int
}

var errCrashed = errors.New("crashed")

func (c *crashing) Append(batch mvcc.Batch) error {
	if c.left == 0 {
		return errCrashed
	}
	c.left--
	return c.Journal.Append(batch)
}

func TestACrashLeavesTheWorkToBeDoneAgain(t *testing.T) {
	for appends := 1; appends <= 2; appends++ {
		journal := filled(t)
		if err := upgrade.Journal(t.Context(), &crashing{journal, appends}, targetAt(37)); !errors.Is(err, errCrashed) {
			t.Fatalf("after %d appends: %v", appends, err)
		}
		stamp, _, raw := state(t, journal)
		release, err := stamp.Release()
		must(t, err)
		if release != 34 || stamp == level.At(34).Stamp() || raw == 0 || raw == sets {
			t.Errorf("after %d appends the stamp is %q, and %d records are raw", appends, stamp, raw)
		}
		must(t, upgrade.Journal(t.Context(), journal, targetAt(37)))
		if stamp, records, raw := state(t, journal); stamp != "1.37" || records != sets || raw != sets {
			t.Errorf("in the end the stamp is %q, and %d of %d records are raw", stamp, raw, records)
		}
	}
}

func TestALaterKeelsonsReleaseIsRefused(t *testing.T) {
	journal := filled(t)
	must(t, journal.Append(mvcc.Batch{Watermarks: mvcc.Watermarks{Revision: sets, Level: "1.99"}}))
	if err := upgrade.Journal(t.Context(), journal, targetAt(37)); !strings.Contains(fmt.Sprint(err), "use the newer keelson") {
		t.Errorf("got %v", err)
	}
}
