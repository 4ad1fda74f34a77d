package server

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/resource/etcdformat"
	"github.com/keelson/keelson/internal/storage/encryption"
)

// EncryptionConfig holds the --encryption-provider-config* flags.
type EncryptionConfig struct {
	File   string
	Reload bool
}

func (s *Server) etcdFormat() *etcdformat.Format {
	return etcdformat.New(append(slices.Clip(s.rows), system.PeersResource()))
}

// loadKeys gives the server a keyring even if there is no file, so that it knows what it cannot read.
func (s *Server) loadKeys(ctx context.Context) error {
	format := sync.OnceValue(s.etcdFormat)
	s.keyring = &encryption.Keyring{Resource: func(collection string) (schema.GroupResource, bool) { return format().Resource(collection) }}
	config := s.config.Encryption
	if config.File == "" {
		return nil
	}
	load := func() error {
		if err := s.keyring.Load(ctx, config.File); err != nil {
			return fmt.Errorf("--encryption-provider-config: %w", err)
		}
		ctx = s.running // for the reloads
		return nil
	}
	if config.Reload {
		return s.files().Follow(load, config.File)
	}
	return load()
}

// keyChecks are part of /healthz and /readyz. A restart does not help a KMS, so /livez has none.
func (s *Server) keyChecks() []healthCheck {
	if config := s.config.Encryption; s.keyring.UsesKMS() || config.Reload && config.File != "" {
		return []healthCheck{{"kms-providers", s.keyring.Health}}
	}
	return nil
}
