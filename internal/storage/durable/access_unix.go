//go:build unix

package durable

import "golang.org/x/sys/unix"

func writable(path string) error { return unix.Access(path, unix.W_OK) }
