package encryption

import (
	"context"
	"fmt"
	"strings"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// copier returns the key for a copy of an object, or nil if the copy is in the clear. That is the key
// that writes, but what is stored encrypted stays so, even while the identity provider comes first.
func (k *Keyring) copier(record mvcc.Record) (*key, error) {
	if key := k.writer(record.Collection); key != nil || !strings.Contains(record.Entry.StorageFormat, sealedPrefix) {
		return key, nil
	}
	for _, key := range k.keysFor(record.Collection) {
		if !key.isIdentity() {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s is stored encrypted, and --encryption-provider-config no longer has a key for it", placeOf(record))
}

// SealRecord returns a copy of an object as a journal holds it.
func (k *Keyring) SealRecord(record mvcc.Record) (mvcc.Record, error) {
	key, err := k.copier(record)
	if key != nil {
		record.Entry, _, err = key.sealEntry(record)
	}
	return record, err
}

// SealValue returns a copy of an object as etcd holds it, given the value that it has there in the clear.
func (k *Keyring) SealValue(ctx context.Context, record mvcc.Record, etcdKey string, value []byte) ([]byte, error) {
	key, err := k.copier(record)
	if key != nil {
		value, _, err = key.seal(ctx, etcdKey, value)
	}
	return value, err
}

// KeyOf names the key under which stored bytes are, as in `the aescbc key "one"`. It is empty if they are in the clear.
func KeyOf(stored []byte) string {
	if !isSealed(stored) {
		return ""
	}
	return keyNameIn(stored)
}
