//go:build !race

package host

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// A socket reads and writes without telling the scheduler of its system calls, which never block. Otherwise
// the runtime's monitor wakes for each, and hands the processor to another thread if one takes 20 µs.
type socket struct {
	*net.TCPConn
	in, out direction
}

// A direction is the read or the write in progress.
type direction struct {
	name string
	trap uintptr
	// await calls try until it reports true, and waits for the socket in between.
	await func(try func(fd uintptr) bool) error
	try   func(fd uintptr) bool

	mu    sync.Mutex
	data  []byte
	moved int
	errno syscall.Errno
}

func newSocket(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, _ := tcp.SyscallConn() // fails only for the zero TCPConn
	s := &socket{
		TCPConn: tcp,
		in:      direction{name: "read", trap: syscall.SYS_READ, await: raw.Read},
		out:     direction{name: "write", trap: syscall.SYS_WRITE, await: raw.Write},
	}
	s.in.try, s.out.try = s.in.call, s.out.call
	return s
}

func (s *socket) Read(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	n, err := s.move(&s.in, data)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (s *socket) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		n, err = s.move(&s.out, data[written:])
		written += n
	}
	return written, err
}

// move transfers some of data, which is not empty. Its errors are those of a net.TCPConn.
func (s *socket) move(d *direction, data []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.data = data
	err := d.await(d.try)
	d.data = nil
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		failure.Op = d.name
	}
	if err != nil {
		return 0, err
	}
	if d.errno != 0 {
		return 0, &net.OpError{Op: d.name, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: os.NewSyscallError(d.name, d.errno)}
	}
	return d.moved, nil
}

func (d *direction) call(fd uintptr) bool {
	for {
		n, _, errno := syscall.RawSyscall(d.trap, fd, uintptr(unsafe.Pointer(&d.data[0])), uintptr(len(d.data)))
		if errno != syscall.EINTR {
			d.moved, d.errno = int(n), errno
			return errno != syscall.EAGAIN
		}
	}
}
