package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/keelson/keelson/internal/storage/bolt"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

func (s *Server) openStore(ctx context.Context) (err error) {
	if err := s.loadKeys(ctx); err != nil {
		return err
	}
	config := &s.config
	if config.Template != nil {
		s.store, err = config.Template.Fork(config.Now)
		return err
	}
	options := mvcc.Options{Now: config.Now, HistoryAge: config.HistoryAge, HistoryBytes: config.HistoryBytes}
	switch backend := s.backend(); backend {
	case MemoryStore:
	case EmbeddedStore:
		if config.DataDir == "" {
			return errors.New("the embedded store needs a directory: set --data-dir")
		}
		s.warnOfLostDatabase()
		if options.Journal, err = bolt.Open(config.DataDir); err != nil {
			return err
		}
		options.Journal, options.StorageFormat = s.keyring.Journal(options.Journal), s.keyring.StorageFormat
	case EtcdStore:
		options.StorageFormat = s.keyring.StorageFormat
		if options.Remote, err = s.connectEtcd(ctx); err != nil {
			return err
		}
	case "":
		return errors.New("no store is chosen: set --etcd-servers, --data-dir or --storage-backend=memory")
	default:
		return fmt.Errorf("keelson has no store %q: set --storage-backend to etcd3, embedded or memory", backend)
	}
	s.store, err = mvcc.Open(options)
	return err
}

// warnOfLostDatabase speaks up about keys without a database, which a server makes first.
// It is no error: the keys may be the user's own, or those of a server that ran on another store.
func (s *Server) warnOfLostDatabase() {
	path := filepath.Join(s.config.DataDir, bolt.FileName)
	keys, _ := os.ReadDir(filepath.Join(s.config.DataDir, "pki"))
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && len(keys) > 0 {
		s.log.Warn("the data directory has keys but no database, so the server starts empty: "+
			"if it had objects, stop it and run keelson restore --overwrite", "missing", path)
	}
}

// sweep lets the store expire objects and history.
func (s *Server) sweep(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for reported := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := cmp.Or(s.store.Sweep(), s.store.Err())
		if err != nil && !reported {
			s.log.Error("the store cannot write", "error", err)
		}
		reported = err != nil
	}
}

// backend returns the kind of store that the settings name or imply, or "".
func (s *Server) backend() string {
	switch config := &s.config; {
	case config.Store != "":
		return config.Store
	case len(config.Etcd.Servers) > 0:
		return EtcdStore
	case config.DataDir != "":
		return EmbeddedStore
	case config.Standalone:
		return MemoryStore
	}
	return ""
}
