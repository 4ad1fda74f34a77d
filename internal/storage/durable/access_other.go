//go:build !unix

package durable

// writable finds nothing, since only a write would tell.
func writable(string) error { return nil }
