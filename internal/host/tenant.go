package host

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/backup"
	"github.com/keelson/keelson/internal/storage/encryption"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/packed"
)

// Tenants are further control planes on a host's port.
type Tenants interface {
	// Serve answers a request and reports true, unless the request is for the host's own API.
	Serve(w http.ResponseWriter, r *http.Request) bool
	// Stop ends their watches and background work. Close follows, once their other requests have finished.
	Stop()
	Close() error
}

// A Site is what a host gives its tenants.
type Site struct {
	// Plane is the host's own API, and Environment what that runs in.
	Plane       *controlplane.ControlPlane
	Environment controlplane.Environment
	// Connection returns how those on other machines reach and trust the port now.
	Connection func() request.Connection
	advertised netip.AddrPort
}

// noTenants are those of a host that serves only its own API.
type noTenants struct{}

func (noTenants) Serve(http.ResponseWriter, *http.Request) bool { return false }
func (noTenants) Stop()                                         {}
func (noTenants) Close() error                                  { return nil }

// A Tenant is a control plane that has its own CA, keys and store, and no port.
type Tenant struct {
	*controlplane.ControlPlane
	// Authority signs its clients' certificates.
	Authority *pki.Authority
}

// OpenTenant returns a tenant that is ready for requests below a prefix. ctx bounds only the start, and its values last.
func (s Site) OpenTenant(ctx context.Context, prefix string, cfg config.Config, env controlplane.Environment) (*Tenant, error) {
	// The keys wait for the disk while the store does. Nothing else opens this directory, so they need not wait for its lock.
	var authority *pki.Authority
	made := make(chan error, 1)
	go func() {
		var err error
		authority, err = pki.LoadAuthority(pkiFolder(cfg.DataDir), false)
		made <- err
	}()
	storage, err := controlplane.OpenStorage(ctx, &cfg, env, nil)
	errCA := <-made
	if err != nil {
		return nil, err
	}
	if errCA != nil {
		return nil, errors.Join(fmt.Errorf("cannot keep the cluster's CA: %w", errCA), storage.Close())
	}
	return s.newTenant(ctx, prefix, cfg, controlplane.Deps{Environment: env, Storage: storage, Authority: authority})
}

// newTenant gives a control plane its place at the site. Without Local, its kubernetes Service does not lead to the host's own API.
func (s Site) newTenant(ctx context.Context, prefix string, cfg config.Config, deps controlplane.Deps) (*Tenant, error) {
	deps.Advertised = s.advertised
	deps.Connection = func() request.Connection {
		connection := s.Connection()
		connection.Server += prefix
		return connection
	}
	plane, err := controlplane.New(ctx, cfg, deps)
	if err != nil {
		return nil, err
	}
	return &Tenant{plane, deps.Authority}, nil
}

// CopyTo makes a data directory that has the tenant's objects and none of its credentials. Its database appears whole or not at all.
func (t *Tenant) CopyTo(ctx context.Context, dir string, maxBytes int64) error {
	records, revision := t.Store().Contents()
	copied, err := backup.Of(backup.Contents{Records: records, Revision: revision, Level: t.Level().Stamp()}, &encryption.Keyring{}, time.Now())
	if err != nil {
		return err
	}
	return fillTenant(ctx, dir, copied.Manifest, copied.Records, maxBytes)
}

// RestoreTenant is CopyTo for the objects of a backup.
func RestoreTenant(ctx context.Context, dir string, from *backup.Reader, maxBytes int64) error {
	if len(from.Encrypted) > 0 {
		return errors.New("the backup has encrypted objects, and a hosted cluster has no keys for them")
	}
	var records []mvcc.Record
	var size int64
	for record, err := range from.Records() {
		if err != nil {
			return err
		}
		size += int64(record.Entry.Body.Len())
		if size > maxBytes {
			return errTooMuch(maxBytes)
		}
		records = append(records, record)
	}
	return fillTenant(ctx, dir, from.Manifest, records, maxBytes)
}

// ErrTooMuch reports objects that do not fit into the cluster that was to begin with them.
var ErrTooMuch = errors.New("the objects take more than the cluster's limit")

func errTooMuch(maxBytes int64) error { return fmt.Errorf("%w of %d bytes", ErrTooMuch, maxBytes) }

func fillTenant(ctx context.Context, dir string, manifest backup.Manifest, records []mvcc.Record, maxBytes int64) error {
	// Extension servers would trust the origin's CAs by this ConfigMap. The new cluster publishes its own.
	records = slices.DeleteFunc(records, func(r mvcc.Record) bool {
		return r.Collection == "configmaps" && r.Entry.Key == "kube-system/extension-apiserver-authentication"
	})
	var size int64
	for i, record := range records {
		size += int64(record.Entry.Body.Len())
		if record.Collection == "secrets" && record.Entry.Fields.Get("type") == string(corev1.SecretTypeServiceAccountToken) {
			var err error
			if records[i].Entry, err = withoutToken(record.Entry); err != nil {
				return err
			}
		}
	}
	if size > maxBytes {
		return errTooMuch(maxBytes)
	}
	manifest.PKI, manifest.Objects = nil, len(records)
	target := backup.Target{Dir: dir, Progress: func(string, int, int) {}}
	_, err := target.Fill(ctx, manifest, func(yield func(mvcc.Record, error) bool) {
		for _, record := range records {
			if !yield(record, nil) {
				return
			}
		}
	}, manifest.Revision+1)
	return err
}

// withoutToken returns a token Secret without what would let its reader into the origin.
func withoutToken(entry *mvcc.Entry) (*mvcc.Entry, error) {
	var secret corev1.Secret
	if err := secret.Unmarshal(entry.Data()); err != nil {
		return nil, fmt.Errorf("the Secret %s cannot be read: %w", entry.Key, err)
	}
	delete(secret.Data, corev1.ServiceAccountTokenKey)
	data, err := secret.Marshal()
	return &mvcc.Entry{Key: entry.Key, Revision: entry.Revision, Body: packed.Plain(data), Header: entry.Header}, err
}
