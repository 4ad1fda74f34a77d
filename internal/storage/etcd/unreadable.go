package etcd

import (
	"errors"
	"time"
)

// A value that cannot be read may become readable without changing, as when its encryption key is loaded.
type unreadableValue struct {
	collection string
	value      []byte
}

const (
	retryUnreadable = 3 * time.Second
	// retrySample bounds the work of one retry, in which each value may cost a call to a KMS.
	retrySample = 8
)

var errReadable = errors.New("an object that could not be read now can")

// anyReadable tries some of the unreadable values again, and others each time.
func (r *Remote) anyReadable() bool {
	tried := 0
	for key, stored := range r.unreadable {
		if _, _, err := r.config.Format.Read(r.running, stored.collection, key, stored.value); err == nil {
			return true
		}
		tried++
		if tried == retrySample {
			break
		}
	}
	return false
}
