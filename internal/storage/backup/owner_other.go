//go:build !unix

package backup

// handOver has nothing to do where new files inherit their directory's rights.
func handOver(_, _ string) error { return nil }
