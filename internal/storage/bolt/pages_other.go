//go:build !linux

package bolt

import "go.etcd.io/bbolt"

func releasePages(*bbolt.DB, int64) {}
