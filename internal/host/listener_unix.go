//go:build unix

package host

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// sharePort lets other sockets that ask for it be bound to the same port.
func sharePort(_, _ string, socket syscall.RawConn) error {
	var refusal error
	err := socket.Control(func(fd uintptr) { refusal = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(err, refusal)
}
