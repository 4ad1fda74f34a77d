package server

import (
	"context"

	"github.com/keelson/keelson/internal/resource/etcdformat"
	"github.com/keelson/keelson/internal/storage/encryption"
	"github.com/keelson/keelson/internal/storage/etcd"
)

// Offline is what a server reads and writes its stores with, for use while none runs.
type Offline struct {
	Keyring *encryption.Keyring
	// Format is without encryption, and Etcd has it with.
	Format *etcdformat.Format
	Etcd   *etcd.Remote
}

// OpenOffline loads the keys that a configuration names, and prepares to speak to its etcd.
func OpenOffline(ctx context.Context, config Config) (*Offline, error) {
	config.Encryption.Reload = false
	s := &Server{config: config, log: config.Logger, rows: builtInRows(config)}
	if err := s.loadKeys(ctx); err != nil {
		return nil, err
	}
	remote, err := s.connectEtcd(ctx)
	if err != nil {
		s.keyring.Close()
		return nil, err
	}
	return &Offline{s.keyring, s.etcdFormat(), remote}, nil
}

// Close disconnects from etcd and the KMS plugins.
func (o *Offline) Close() {
	o.Keyring.Close()
	_ = o.Etcd.Close() // every write has been answered
}
