//go:build !unix

package host

import (
	"errors"
	"syscall"
)

func sharePort(_, _ string, _ syscall.RawConn) error {
	return errors.New("--permit-port-sharing works only on Unix")
}
