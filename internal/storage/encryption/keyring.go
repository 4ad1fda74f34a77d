// Package encryption encrypts objects at rest, as an EncryptionConfiguration says and in kube-apiserver's format.
//
// The index holds objects in the clear, so a value is decrypted once, when it is
// loaded. Its entry's StorageFormat then names the key, by which an update can tell that it is stale.
package encryption

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage/value"
)

// A Keyring holds the keys in force. Until Load it has none: it writes in the clear, and refuses what is encrypted.
type Keyring struct {
	// Resource returns what a collection holds, or false for the server's own records, which are never encrypted.
	Resource func(collection string) (schema.GroupResource, bool)

	rules atomic.Pointer[rules]
}

// rules are one reading of the file.
type rules struct {
	// keys has those of each resource or wildcard. The first writes, and all read.
	keys       map[schema.GroupResource][]*key
	plugins    []*plugin
	disconnect context.CancelFunc
}

// Load puts a file in force, once its KMS plugins respond. If it fails, the former keys stay.
func (k *Keyring) Load(ctx context.Context, path string) error {
	config, err := readConfig(path)
	if err != nil {
		return err
	}
	connected, disconnect := context.WithCancel(context.Background())
	fresh := &rules{keys: map[schema.GroupResource][]*key{}, disconnect: disconnect}
	for _, rule := range config {
		for _, provider := range rule.Providers {
			keys, err := keysOf(connected, provider)
			if err == nil && keys[0].plugin != nil {
				fresh.plugins = append(fresh.plugins, keys[0].plugin)
				err = keys[0].plugin.await(ctx)
			}
			if err != nil {
				disconnect()
				return fmt.Errorf("%s: %w", path, err)
			}
			for _, name := range rule.Resources {
				resource := schema.ParseGroupResource(name)
				fresh.keys[resource] = append(fresh.keys[resource], keys...)
			}
		}
	}
	for _, p := range fresh.plugins {
		go p.poll(connected)
	}
	if former := k.rules.Swap(fresh); former != nil {
		former.disconnect()
	}
	return nil
}

// Close disconnects from the KMS plugins.
func (k *Keyring) Close() {
	if r := k.rules.Load(); r != nil {
		r.disconnect()
	}
}

func (k *Keyring) plugins() []*plugin {
	if r := k.rules.Load(); r != nil {
		return r.plugins
	}
	return nil
}

// UsesKMS reports whether any provider is a KMS plugin.
func (k *Keyring) UsesKMS() bool { return len(k.plugins()) > 0 }

// Health returns what was wrong with the KMS plugins when they were last asked.
func (k *Keyring) Health() error {
	var errs []error
	for _, p := range k.plugins() {
		errs = append(errs, p.state.Load().fault)
	}
	return errors.Join(errs...)
}

// keysFor returns nil for a collection that no rule covers.
func (k *Keyring) keysFor(collection string) []*key {
	r := k.rules.Load()
	if r == nil {
		return nil
	}
	if resource, served := k.Resource(collection); served {
		for _, pattern := range patternsFor(resource) {
			if keys := r.keys[pattern]; keys != nil {
				return keys
			}
		}
	}
	return nil
}

// StorageFormat names the key under which a collection is written now, or is empty if there is none.
// It fails with store.ErrUnavailable if that key is a KMS plugin's, which has been away for too long.
func (k *Keyring) StorageFormat(collection string) (string, error) {
	switch keys := k.keysFor(collection); {
	case keys == nil:
		return "", nil
	case keys[0].plugin != nil:
		return keys[0].plugin.storageFormat()
	default:
		return keys[0].storageFormat, nil
	}
}

// writer returns the key that writes a collection, or nil if it is written in the clear.
func (k *Keyring) writer(collection string) *key {
	if keys := k.keysFor(collection); keys != nil && !keys[0].isIdentity() {
		return keys[0]
	}
	return nil
}

// open returns what a value holds, and its storage format. The value is bound to place.
// Several keys may have one name, so fits must tell whether the right one was used.
func (k *Keyring) open(ctx context.Context, collection, place string, stored []byte, fits func(plain []byte) bool) ([]byte, string, error) {
	keys := k.keysFor(collection)
	if !isSealed(stored) {
		for _, key := range keys {
			if key.isIdentity() {
				return stored, "", nil
			}
		}
		if keys != nil {
			return nil, "", errors.New("it is not encrypted, and --encryption-provider-config has no identity provider for it")
		}
		return stored, "", nil
	}
	var errs []error
	for _, key := range keys {
		sealed, named := bytes.CutPrefix(stored, []byte(key.prefix))
		if !named || key.isIdentity() {
			continue
		}
		plain, _, err := key.cipher.TransformFromStorage(ctx, sealed, value.DefaultContext(place))
		if err == nil && fits(plain) {
			return plain, key.storageFormatOf(sealed), nil
		}
		if err == nil {
			err = errors.New("what comes out is not the object")
		}
		errs = append(errs, err)
	}
	if errs == nil {
		return nil, "", fmt.Errorf("it is encrypted with %s, which --encryption-provider-config does not give for it", keyNameIn(stored))
	}
	return nil, "", fmt.Errorf("%s does not decrypt it: %w", keyNameIn(stored), errors.Join(errs...))
}

func isSealed(stored []byte) bool { return bytes.HasPrefix(stored, []byte(sealedPrefix)) }

// keyNameIn reads a value that begins "k8s:enc:PROVIDER:VERSION:NAME:".
func keyNameIn(stored []byte) string {
	parts := strings.SplitN(string(stored[:min(len(stored), 256)]), ":", 6)
	if len(parts) < 6 {
		return "a key that it does not name"
	}
	return fmt.Sprintf("the %s key %q", parts[2], parts[4])
}
