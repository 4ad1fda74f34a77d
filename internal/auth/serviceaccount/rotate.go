package serviceaccount

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/storage/durable"
)

// untilHeader is the PEM header that says how long a former key's tokens are accepted.
const untilHeader = "Until"

// ownKeys are the keys in a server's files. They are read on first use, and again after a rotation or the end of an overlap.
type ownKeys struct {
	config  Config
	mu      sync.Mutex
	current atomic.Pointer[keyring]
}

func (o *ownKeys) get() (*keyring, error) {
	if ring := o.current.Load(); ring.inForce() {
		return ring, nil
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if ring := o.current.Load(); ring.inForce() {
		return ring, nil
	}
	ring, err := o.config.readKeys()
	if err == nil {
		o.current.Store(ring)
	}
	return ring, err
}

func (k *keyring) inForce() bool { return k != nil && (k.until.IsZero() || time.Now().Before(k.until)) }

// formerKeysFile has the public keys that the server's own has replaced.
func (c Config) formerKeysFile() string {
	return filepath.Join(filepath.Dir(c.OwnKeyFile), "sa-former.pub")
}

// formerKeys returns those whose overlap lasts, each with its end.
func (c Config) formerKeys() (map[*pem.Block]time.Time, error) {
	rest, err := pki.ReadPEM(c.formerKeysFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	keys := map[*pem.Block]time.Time{}
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		until, err := time.Parse(time.RFC3339Nano, block.Headers[untilHeader])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.formerKeysFile(), err)
		}
		if time.Now().Before(until) {
			keys[block] = until
		}
	}
	return keys, nil
}

func (k *keyring) trustFormer(c Config) error {
	former, err := c.formerKeys()
	if err != nil {
		return err
	}
	for block, until := range former {
		key, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return fmt.Errorf("%s: %w", c.formerKeysFile(), err)
		}
		described, err := describe(key)
		if err != nil {
			return err
		}
		k.trust(described)
		if k.until.IsZero() || until.Before(k.until) {
			k.until = until
		}
	}
	return nil
}

// Rotate replaces the server's own signing key. The tokens of every earlier one are accepted for at most the overlap.
func (t *Tokens) Rotate(overlap time.Duration) error {
	c := t.config
	if t.own == nil || c.OwnKeyFile == "" || c.SigningKeyFile != "" {
		return pki.ErrNotKept
	}
	t.own.mu.Lock()
	defer t.own.mu.Unlock()
	present, err := ownKey(c.OwnKeyFile)
	if err != nil {
		return err
	}
	private, err := keyutil.ParsePrivateKeyPEM(present)
	if err != nil {
		return err
	}
	public, err := x509.MarshalPKIXPublicKey(private.(crypto.Signer).Public())
	if err != nil {
		return err
	}
	former, err := c.formerKeys()
	if err != nil {
		return err
	}
	end := time.Now().Add(overlap)
	former[&pem.Block{Type: keyutil.PublicKeyBlockType, Bytes: public}] = end
	var file []byte
	for block, until := range former {
		if end.Before(until) {
			until = end
		}
		block.Headers = map[string]string{untilHeader: until.UTC().Format(time.RFC3339Nano)}
		file = append(file, pem.EncodeToMemory(block)...)
	}
	_, next, err := pki.NewKey()
	if err != nil {
		return err
	}
	defer t.own.current.Store(nil)
	if err := durable.WriteFile(c.formerKeysFile(), file, 0o644); err != nil {
		return err
	}
	return durable.WriteFile(c.OwnKeyFile, next, 0o600)
}
