//go:build !linux || race

package host

import "net"

// newSocket leaves a connection as it is. The race detector needs that on Linux too: only through
// package syscall's own Read and Write does it learn that a request comes after what its client did before.
func newSocket(conn net.Conn) net.Conn { return conn }
