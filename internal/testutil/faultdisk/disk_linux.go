// Package faultdisk puts a test between the code that it runs and one file, to fail writes and to lose power.
//
// bbolt has no hook for its writes and syncs, so the kernel is asked to hand them over: a seccomp filter
// on one thread of the test stops each such call until the test has answered it. The filter covers only
// that thread and the processes that it starts. It needs Linux 5.19, and no privilege.
package faultdisk

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Call is something that is asked of the file.
type Call int

// The calls. Write includes a change of size.
const (
	Write Call = iota
	Sync
)

// A Disk holds one file. What was written since the last sync is only in its cache.
type Disk struct {
	t    testing.TB
	path string
	work chan func()

	mu      sync.Mutex
	hook    func(Call) syscall.Errno
	durable []byte
}

// New returns the disk of a file, which need not exist yet. It skips the test if the kernel cannot do this.
func New(t testing.TB, path string) *Disk {
	t.Helper()
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		t.Fatal(err)
	}
	d := &Disk{t: t, path: filepath.Join(dir, filepath.Base(path)), work: make(chan func())}
	d.durable = d.cached()
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with its filter
		for run := range d.work {
			run()
		}
	}()
	var listener int
	d.Do(func() { listener, err = installFilter() })
	if err != nil {
		close(d.work)
		t.Skipf("this kernel does not hand over system calls: %v", err)
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() { defer close(stopped); d.serveCalls(listener, stop) }()
	t.Cleanup(func() { close(d.work); close(stop); <-stopped; _ = unix.Close(listener) })
	return d
}

// Do runs code whose calls go through the disk, as do those of any process that it starts.
func (d *Disk) Do(run func()) {
	done := make(chan struct{})
	d.work <- func() { defer close(done); run() }
	<-done
}

// Before has hook run ahead of each call. Unless it returns 0, the call fails so and does nothing.
func (d *Disk) Before(hook func(Call) syscall.Errno) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hook = hook
}

func (d *Disk) cached() []byte {
	content, err := os.ReadFile(d.path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		d.t.Error(err)
	}
	return content
}

// AfterPowerLoss returns what the file could hold if the power failed now.
// Each sector that is not yet synced has reached the disk with the given chance.
func (d *Disk) AfterPowerLoss(dice *rand.Rand, chance float64) []byte {
	const sector = 512
	d.mu.Lock()
	left, cached := bytes.Clone(d.durable), d.cached()
	d.mu.Unlock()
	if len(cached) > len(left) && dice.Float64() < chance {
		left = append(left, make([]byte, len(cached)-len(left))...)
	}
	for at := 0; at < min(len(left), len(cached)); at += sector {
		if dice.Float64() < chance {
			copy(left[at:], cached[at:min(at+sector, len(cached))])
		}
	}
	return left
}

func installFilter() (listener int, err error) {
	calls := []uint32{unix.SYS_PWRITE64, unix.SYS_FTRUNCATE, unix.SYS_FSYNC, unix.SYS_FDATASYNC}
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for i, call := range calls {
		filter = append(filter, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jt: uint8(len(calls) - i)})
	}
	filter = append(filter,
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	// Without the second flag, a signal would have one call asked about twice.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// syscallRequest and syscallResponse are the kernel's seccomp_notif and seccomp_notif_resp.
type syscallRequest struct {
	id        uint64
	thread, _ uint32
	call, _   uint32
	_         uint64
	arguments [6]uint64
}

type syscallResponse struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

func (d *Disk) serveCalls(listener int, stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		default:
		}
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, 20); err != nil || ready[0].Revents&unix.POLLIN == 0 {
			continue
		}
		// Either exchange fails if the caller has been killed meanwhile.
		var q syscallRequest
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&q))); errno == 0 {
			a := d.responseTo(q)
			for errno = unix.EINTR; errno == unix.EINTR; {
				_, _, errno = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&a)))
			}
		}
	}
}

func (d *Disk) responseTo(q syscallRequest) syscallResponse {
	proceed := syscallResponse{id: q.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", q.thread, q.arguments[0])); path != d.path {
		return proceed
	}
	call := Write
	if q.call == unix.SYS_FSYNC || q.call == unix.SYS_FDATASYNC {
		call = Sync
	}
	d.mu.Lock()
	hook := d.hook
	d.mu.Unlock()
	if hook != nil {
		if errno := hook(call); errno != 0 {
			return syscallResponse{id: q.id, errno: -int32(errno)}
		}
	}
	if call == Write {
		return proceed
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.durable = d.cached()
	return syscallResponse{id: q.id}
}
