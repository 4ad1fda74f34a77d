package encryption

import (
	"bytes"
	"context"
	"slices"

	"github.com/keelson/keelson/internal/storage/etcd"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Format returns a format whose values are encrypted, each bound to its key in etcd.
func (k *Keyring) Format(plain etcd.Format) etcd.Format { return format{plain, k} }

type format struct {
	etcd.Format
	keyring *Keyring
}

func (f format) Read(ctx context.Context, collection, etcdKey string, value []byte) ([]byte, mvcc.Header, error) {
	plain, storageFormat, err := f.keyring.open(ctx, collection, etcdKey, value, func(plain []byte) bool {
		// Protobuf, JSON, CBOR or YAML.
		return slices.ContainsFunc([]string{"k8s\x00", `{"`, "\xd9\xd9\xf7", "apiVersion:"}, func(start string) bool { return bytes.HasPrefix(plain, []byte(start)) })
	})
	if err != nil {
		return nil, mvcc.Header{}, err
	}
	data, header, err := f.Format.Read(ctx, collection, etcdKey, plain)
	header.StorageFormat += storageFormat
	return data, header, err
}

func (f format) Write(ctx context.Context, collection, etcdKey string, data []byte) ([]byte, string, error) {
	plain, storageFormat, err := f.Format.Write(ctx, collection, etcdKey, data)
	if key := f.keyring.writer(collection); key != nil && err == nil {
		return key.seal(ctx, etcdKey, plain)
	}
	return plain, storageFormat, err
}
