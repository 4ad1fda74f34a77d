package serviceaccount

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	jose "gopkg.in/go-jose/go-jose.v2"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/client-go/util/keyutil"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/storage/durable"
)

type keyring struct {
	// signer is nil if the signer is external.
	signer jose.Signer
	// public are in the discovery document. unlisted verify tokens too, but are not.
	public, unlisted []jose.JSONWebKey
	// goodFor is how long the keys may be kept without asking again.
	goodFor time.Duration
	// until, unless it is zero, is when the overlap of one of the keys ends.
	until time.Time
}

func hasKey(keys []jose.JSONWebKey, id string) bool {
	return slices.ContainsFunc(keys, func(key jose.JSONWebKey) bool { return key.KeyID == id })
}

func (c Config) readKeys() (*keyring, error) {
	ring := &keyring{goodFor: time.Hour}
	for _, path := range c.KeyFiles {
		if err := ring.trustFile(path); err != nil {
			return nil, fmt.Errorf("--service-account-key-file: %s: %w", path, err)
		}
	}
	var data []byte
	var err error
	path := c.SigningKeyFile
	if path != "" {
		data, err = pki.ReadPEM(path)
	} else {
		path = c.OwnKeyFile
		data, err = ownKey(path)
	}
	if err == nil {
		err = ring.signWith(data, c.SigningKeyFile == "" || len(c.KeyFiles) == 0)
	}
	if err != nil {
		return nil, fmt.Errorf("--service-account-signing-key-file: %s: %w", path, err)
	}
	if c.SigningKeyFile == "" && c.OwnKeyFile != "" {
		return ring, ring.trustFormer(c)
	}
	return ring, nil
}

func ownKey(path string) ([]byte, error) {
	if kept, err := pki.ReadPEM(path); path != "" && !errors.Is(err, fs.ErrNotExist) {
		return kept, err
	}
	_, data, err := pki.NewKey()
	if err != nil || path == "" {
		return data, err
	}
	return data, durable.WriteFile(path, data, 0o600)
}

// trustFile adds the public keys, private keys and certificates in a file.
func (k *keyring) trustFile(path string) error {
	data, err := pki.ReadPEM(path)
	if err != nil {
		return err
	}
	keys, err := keyutil.ParsePublicKeysPEM(data)
	for _, key := range keys {
		described, err := describe(key)
		if err != nil {
			return err
		}
		k.trust(described)
	}
	return err
}

func (k *keyring) trust(key jose.JSONWebKey) {
	if !hasKey(k.public, key.KeyID) {
		k.public = append(k.public, key)
	}
}

func (k *keyring) signWith(keyPEM []byte, trusted bool) error {
	parsed, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return err
	}
	private, signs := parsed.(crypto.Signer)
	if !signs {
		return errKeyType
	}
	key, err := describe(private.Public())
	if err != nil {
		return err
	}
	if trusted {
		k.trust(key)
	}
	key.Key = private
	k.signer, err = jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil)
	return err
}

var errKeyType = errors.New("a key must be RSA, or ECDSA on P-256, P-384 or P-521")

func describe(key crypto.PublicKey) (jose.JSONWebKey, error) {
	var algorithm string
	switch key := key.(type) {
	case *rsa.PublicKey:
		algorithm = "RS256"
	case *ecdsa.PublicKey:
		algorithm = map[int]string{256: "ES256", 384: "ES384", 521: "ES512"}[key.Params().BitSize]
	}
	der, err := x509.MarshalPKIXPublicKey(key)
	if err != nil || algorithm == "" {
		return jose.JSONWebKey{}, errKeyType
	}
	id := sha256.Sum256(der)
	return jose.JSONWebKey{Key: key, KeyID: base64.RawURLEncoding.EncodeToString(id[:]), Algorithm: algorithm, Use: "sig"}, nil
}

// verify returns nil if one of the keys made the signature.
func (k *keyring) verify(signed *jose.JSONWebSignature) error {
	var errs []error
	for _, key := range slices.Concat(k.public, k.unlisted) {
		if id := signed.Signatures[0].Header.KeyID; id != "" && id != key.KeyID {
			continue
		}
		_, err := signed.Verify(key.Key)
		if err == nil {
			return nil
		}
		errs = append(errs, err)
	}
	if len(errs) == 0 {
		return errors.New("invalid signature, no keys found")
	}
	return utilerrors.NewAggregate(errs)
}
