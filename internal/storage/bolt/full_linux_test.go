package bolt

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// inOwnProcess reports whether the test is in a process of its own, whose limits it may lower. If not, it runs it in one.
func inOwnProcess(t *testing.T) bool {
	const variable = "KEELSON_TEST_OWN_PROCESS"
	if os.Getenv(variable) != "" {
		return true
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"=1")
	if out, err := child.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	return false
}

// lowerLimit returns the function that raises the limit again.
func lowerLimit(t *testing.T, resource int, to uint64) func() {
	var former unix.Rlimit
	must(t, unix.Getrlimit(resource, &former))
	must(t, unix.Setrlimit(resource, &unix.Rlimit{Cur: to, Max: former.Max}))
	return func() { must(t, unix.Setrlimit(resource, &former)) }
}

// A limit on the size of files is a full disk that gives no warning.
func TestHistoryGivesWayOnAFullDisk(t *testing.T) {
	t.Parallel()
	if !inOwnProcess(t) {
		return
	}
	dir := t.TempDir()
	s, err := openStore(dir, mvcc.Options{})
	must(t, err)
	raise := lowerLimit(t, unix.RLIMIT_FSIZE, 4<<20)
	must(t, put(s, "quiet", "a", 10))
	for range 400 {
		must(t, put(s, "things", "churning", 30<<10))
	}
	if s.CompactRevision("things") == 0 || s.CompactRevision("quiet") != 0 {
		t.Error("the churning collection, and it alone, should have lost history")
	}

	created := 0
	for ; err == nil; created++ {
		err = put(s, "things", fmt.Sprint(created), 30<<10)
	}
	if !errors.Is(err, mvcc.ErrNoSpace) || created < 90 {
		t.Fatalf("after %d objects of 30 KiB in 4 MiB, a create gave %v", created, err)
	}
	want := objectsOf(t, s)
	must(t, s.Close())
	s, err = openStore(dir, mvcc.Options{})
	must(t, err)
	if got := objectsOf(t, s); got != want {
		t.Errorf("a restart on the full disk shows\n%s\nwant\n%s", got, want)
	}
	for n := range 20 {
		must(t, put(s, "things", fmt.Sprint(n), -1))
	}
	must(t, put(s, "things", "after the deletes", 30<<10))
	raise()
	must(t, put(s, "things", "after the disk grew", 1<<20))
	must(t, errors.Join(s.Err(), s.Close()))
}

func TestFailedMappingIsNotDamage(t *testing.T) {
	t.Parallel()
	if !inOwnProcess(t) {
		return
	}
	dir := filled(t, mvcc.Options{}, 1)
	must(t, os.Truncate(dir+"/"+FileName, 64<<30))
	statm, err := os.ReadFile("/proc/self/statm")
	must(t, err)
	var pages uint64
	_, err = fmt.Sscan(string(statm), &pages)
	must(t, err)
	defer lowerLimit(t, unix.RLIMIT_AS, pages*uint64(os.Getpagesize())+8<<30)()
	if _, err := Open(dir); !errors.Is(err, syscall.ENOMEM) || strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}
