//go:build !linux

package host

import "net"

func newSocket(conn net.Conn) net.Conn { return conn }
