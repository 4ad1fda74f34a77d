package bolt

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/mvcc/mvcctest"
	"github.com/keelson/keelson/internal/testutil/faultdisk"
)

// onDisk is the real journal, run where a disk sees its calls.
type onDisk struct {
	*Journal
	disk *faultdisk.Disk
}

func (j onDisk) Append(batch mvcc.Batch) (err error) {
	j.disk.Do(func() { err = j.Journal.Append(batch) })
	return err
}

func openOnDisk(t *testing.T, disk *faultdisk.Disk, dir string, options mvcc.Options) *mvcc.Store {
	t.Helper()
	var journal *Journal
	var err error
	disk.Do(func() { journal, err = Open(dir) })
	must(t, err)
	options.Journal = onDisk{journal, disk}
	s, err := mvcc.Open(options)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// startFrom returns a store on a file with the given content.
func startFrom(t *testing.T, dir string, content []byte) *mvcc.Store {
	t.Helper()
	must(t, os.WriteFile(filepath.Join(dir, FileName), content, 0o600))
	s, err := openStore(dir, mvcc.Options{})
	must(t, err)
	return s
}

func TestPowerLossKeepsAllThatWasSeen(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	disk := faultdisk.New(t, filepath.Join(dir, FileName))
	s := openOnDisk(t, disk, dir, mvcc.Options{HistoryBytes: 20 << 10})

	type outage struct {
		seen int64
		left []byte
	}
	var mu sync.Mutex
	var outages []outage
	var events []*mvcc.Event
	dice := rand.New(rand.NewPCG(1, 2))
	losePower := func(chance float64) {
		mu.Lock()
		defer mu.Unlock()
		outages = append(outages, outage{s.Revision(), disk.AfterPowerLoss(dice, chance)})
	}
	disk.Before(func(call faultdisk.Call) syscall.Errno {
		if call == faultdisk.Sync {
			losePower(0.5)
			losePower(0.95)
		}
		return 0
	})
	var writers sync.WaitGroup
	for writer := range uint64(3) {
		writers.Go(func() {
			dice := rand.New(rand.NewPCG(writer, 0))
			for range 30 {
				made, err := s.Commit(randomWrite(s, dice, fmt.Sprint(writer)))
				if err != nil {
					t.Error(err)
					return
				}
				losePower(0)
				mu.Lock()
				events = append(events, made...)
				mu.Unlock()
			}
		})
	}
	writers.Wait()
	must(t, s.Close())

	scratch, inFlight := t.TempDir(), map[bool]int{}
	for _, o := range outages {
		after := startFrom(t, scratch, o.left)
		if after.Revision() < o.seen {
			t.Fatalf("revision %d had been seen, and the store came back at %d", o.seen, after.Revision())
		}
		if got, want := objectsOf(t, after), objectsAt(events, after.Revision()); got != want {
			t.Fatalf("at revision %d the store came back with\n%s\nwant\n%s", after.Revision(), got, want)
		}
		inFlight[after.Revision() > o.seen]++
		must(t, after.Close())
	}
	if inFlight[true] == 0 || inFlight[false] == 0 {
		t.Errorf("of the outages, %d kept a write in flight and %d did not: there should be both", inFlight[true], inFlight[false])
	}
}

func TestStartSyncsWhatAKilledServerLeft(t *testing.T) {
	t.Parallel()
	dir := filled(t, mvcc.Options{}, 1)
	path := filepath.Join(dir, FileName)
	disk := faultdisk.New(t, path)
	unsynced, err := os.ReadFile(filepath.Join(filled(t, mvcc.Options{}, 2), FileName))
	must(t, err)
	must(t, os.WriteFile(path, unsynced, 0o600))

	seen := openOnDisk(t, disk, dir, mvcc.Options{}).Revision()
	after := startFrom(t, t.TempDir(), disk.AfterPowerLoss(rand.New(rand.NewPCG(0, 0)), 0))
	defer after.Close()
	if after.Revision() != seen {
		t.Errorf("revision %d had been seen, and the store came back at %d", seen, after.Revision())
	}
}

// TestFailedWriteIsNeverSeen fails each call of one write in turn, once or from then on.
func TestFailedWriteIsNeverSeen(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		call    faultdisk.Call
		errno   syscall.Errno
		lasting bool
	}{
		"one fsync fails":   {faultdisk.Sync, syscall.EIO, false},
		"every fsync fails": {faultdisk.Sync, syscall.EIO, true},
		"one write fails":   {faultdisk.Write, syscall.EIO, false},
		"the disk is full":  {faultdisk.Write, syscall.ENOSPC, true},
	} {
		t.Run(name, func(t *testing.T) {
			for spared := 0; ; spared++ {
				calls := 0
				failed := failWrite(t, fault.errno, func(call faultdisk.Call) syscall.Errno {
					if call != fault.call {
						return 0
					}
					calls++
					if calls == spared+1 || calls > spared && fault.lasting {
						return fault.errno
					}
					return 0
				})
				if !failed && spared < 3 {
					t.Fatalf("the write made only %d such calls, and it should grow the file, fill pages and commit", spared)
				} else if !failed {
					return
				}
			}
		})
	}
}

// failWrite makes one large write under a hook, and reports whether it failed.
func failWrite(t *testing.T, want syscall.Errno, hook func(faultdisk.Call) syscall.Errno) bool {
	dir := filled(t, mvcc.Options{}, 2)
	disk := faultdisk.New(t, filepath.Join(dir, FileName))
	s := openOnDisk(t, disk, dir, mvcc.Options{})
	before, revision := objectsOf(t, s), s.Revision()
	watcher, err := s.Watch(t.Context(), mvcc.Query{Collection: "things"}, revision)
	must(t, err)

	disk.Before(hook)
	large := mvcc.Write{Collection: "things", Key: "large", Data: object(mvcctest.Noise(100 << 10))}
	if _, err = s.Commit(large); err == nil {
		return false
	}
	if !strings.Contains(err.Error(), want.Error()) || !strings.Contains(err.Error(), dir) {
		t.Errorf("the write gave %v, which should name the file and %q", err, want)
	}
	disk.Before(nil)
	if changes, _ := watcher.Take(); len(changes) > 0 || objectsOf(t, s) != before || s.Revision() != revision {
		t.Errorf("after %v, the store is at revision %d and a watcher has %d changes", err, s.Revision(), len(changes))
	}
	_, later := s.Commit(mvcc.Write{Collection: "things", Key: "later", Data: object(nil)})
	if want == syscall.ENOSPC {
		// A write that found no space has left the file as it was, so the store goes on.
		must(t, errors.Join(later, s.Err()))
		before = objectsOf(t, s)
	} else if !errors.Is(later, err) || !errors.Is(s.Err(), err) {
		t.Errorf("once the disk works again, a write gives %v and the store says %v", later, s.Err())
	}
	must(t, s.Close())

	afterOutage := startFrom(t, t.TempDir(), disk.AfterPowerLoss(rand.New(rand.NewPCG(0, 0)), 0.5))
	restarted := openOnDisk(t, disk, dir, mvcc.Options{})
	for _, again := range []*mvcc.Store{afterOutage, restarted} {
		if got := objectsOf(t, again); got != before {
			t.Errorf("after %v, a restart shows\n%s", err, got)
		}
		_, refusal := again.Commit(large)
		must(t, errors.Join(refusal, again.Close()))
	}
	must(t, openOnDisk(t, disk, dir, mvcc.Options{}).Close())
	return true
}

func TestWriteThatCannotBeTakenBackSaysSo(t *testing.T) {
	t.Parallel()
	dir := filled(t, mvcc.Options{}, 2)
	// Growing the file would be one more flush.
	must(t, os.Truncate(filepath.Join(dir, FileName), 1<<20))
	disk := faultdisk.New(t, filepath.Join(dir, FileName))
	s := openOnDisk(t, disk, dir, mvcc.Options{})
	var previous faultdisk.Call
	var flushes int
	disk.Before(func(call faultdisk.Call) syscall.Errno {
		if call == faultdisk.Sync && previous == faultdisk.Write {
			flushes++
		}
		previous = call
		if flushes >= 2 {
			return syscall.EIO // from the fsync of the meta page on
		}
		return 0
	})
	if _, err := s.Commit(mvcc.Write{Collection: "things", Key: "a", Expect: s.Revision()}); err == nil || !strings.Contains(err.Error(), "a restart may show this write") {
		t.Errorf("the write gave %v", err)
	}
	must(t, s.Close())
	disk.Before(nil)
	if after := openOnDisk(t, disk, dir, mvcc.Options{}); after.Count("things") != 0 || after.Revision() != s.Revision()+1 {
		t.Errorf("the store came back at revision %d with %d objects, which is not the whole write", after.Revision(), after.Count("things"))
	}
}

// objectsAt is what objectsOf should give once the events up to a revision have happened.
// Those of one key are in order.
func objectsAt(events []*mvcc.Event, revision int64) string {
	live := map[string]*mvcc.Entry{}
	for _, event := range events {
		if event.Revision <= revision {
			live[event.Key()] = event.Entry
		}
	}
	var entries []*mvcc.Entry
	for _, entry := range live {
		if entry != nil {
			entries = append(entries, entry)
		}
	}
	return describe(entries)
}

func TestPowerLossDuringMigrationLosesNothing(t *testing.T) {
	t.Parallel()
	dir, want := inFirstFormat(t)
	disk, dice := faultdisk.New(t, filepath.Join(dir, FileName)), rand.New(rand.NewPCG(1, 2))
	var outages [][]byte
	disk.Before(func(call faultdisk.Call) syscall.Errno {
		if call == faultdisk.Sync && len(outages) < 8 {
			outages = append(outages, disk.AfterPowerLoss(dice, 0.5))
		}
		return 0
	})
	must(t, openOnDisk(t, disk, dir, mvcc.Options{}).Close())
	disk.Before(nil)
	if len(outages) < 6 {
		t.Fatalf("the migration made only %d fsyncs", len(outages))
	}
	for i, content := range outages {
		s := startFrom(t, t.TempDir(), content)
		if got := objectsOf(t, s); got != want {
			t.Errorf("after an outage before fsync %d, the store has\n%s", i, got)
		}
		must(t, s.Close())
	}
}
