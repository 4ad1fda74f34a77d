package encryption

import (
	"context"
	"crypto/aes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"

	apiserverv1 "k8s.io/apiserver/pkg/apis/apiserver/v1"
	"k8s.io/apiserver/pkg/storage/value"
	aesvalue "k8s.io/apiserver/pkg/storage/value/encrypt/aes"
	"k8s.io/apiserver/pkg/storage/value/encrypt/secretbox"
)

// sealedPrefix begins every encrypted value, and no other.
const sealedPrefix = "k8s:enc:"

// A key is one way to write a value. The zero key is the identity provider.
type key struct {
	prefix string
	cipher value.Transformer
	// storageFormat tells this key from any other, even of the same name. A plugin's keys change, so it has its own.
	storageFormat string
	plugin        *plugin
}

func (k *key) isIdentity() bool { return k.cipher == nil }

// storageFormatOf takes a value of this key's, without its prefix.
func (k *key) storageFormatOf(sealed []byte) string {
	if k.plugin != nil {
		return k.plugin.storageFormatOf(sealed)
	}
	return k.storageFormat
}

// seal returns the value to store at a place, and its storage format. It makes no call to a plugin.
func (k *key) seal(ctx context.Context, place string, plain []byte) ([]byte, string, error) {
	sealed, err := k.cipher.TransformToStorage(ctx, plain, value.DefaultContext(place))
	if err != nil {
		return nil, "", fmt.Errorf("cannot encrypt %s: %w", place, err)
	}
	return append([]byte(k.prefix), sealed...), k.storageFormatOf(sealed), nil
}

// keysOf returns a valid provider's keys. A plugin's connection lasts as long as ctx.
func keysOf(ctx context.Context, p apiserverv1.ProviderConfiguration) ([]*key, error) {
	switch {
	case p.AESCBC != nil:
		return localKeys("aescbc", p.AESCBC.Keys, func(secret []byte) (value.Transformer, error) {
			block, err := aes.NewCipher(secret)
			return aesvalue.NewCBCTransformer(block), err
		})
	case p.AESGCM != nil:
		return localKeys("aesgcm", p.AESGCM.Keys, func(secret []byte) (value.Transformer, error) {
			block, err := aes.NewCipher(secret)
			if err != nil {
				return nil, err
			}
			return aesvalue.NewGCMTransformer(block)
		})
	case p.Secretbox != nil:
		return localKeys("secretbox", p.Secretbox.Keys, func(secret []byte) (value.Transformer, error) {
			return secretbox.NewSecretboxTransformer([32]byte(secret)), nil
		})
	case p.KMS != nil:
		remote, err := pluginKey(ctx, p.KMS)
		return []*key{remote}, err
	}
	return []*key{{}}, nil
}

func localKeys(provider string, named []apiserverv1.Key, cipherOf func(secret []byte) (value.Transformer, error)) ([]*key, error) {
	keys := make([]*key, len(named))
	for i, one := range named {
		secret, _ := base64.StdEncoding.DecodeString(one.Secret) // validated
		cipher, err := cipherOf(secret)
		if err != nil {
			return nil, fmt.Errorf("the %s key %q: %w", provider, one.Name, err)
		}
		prefix := sealedPrefix + provider + ":v1:" + one.Name + ":"
		keys[i] = &key{prefix: prefix, cipher: cipher, storageFormat: fmt.Sprintf("%s%.8x", prefix, sha256.Sum256(secret))}
	}
	return keys, nil
}
