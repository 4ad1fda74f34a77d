package controlplane

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/keelson/keelson/internal/auth/authz"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controllers/system"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/etcdformat"
	"github.com/keelson/keelson/internal/storage/backup"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A backupHandler sends a snapshot of the whole store.
type backupHandler struct {
	storage    *Storage
	registry   *registry.Registry
	resources  []*resource.Resource
	authorizer *authz.Chain
	dataDir    string
	// timeout is how long the client may leave the response unread.
	timeout time.Duration
	now     func() time.Time
	log     *slog.Logger
}

func newBackupHandler(cfg *config.Config, deps *Deps, api *api) *backupHandler {
	return &backupHandler{
		storage: deps.Storage, registry: api.registry, resources: api.resources, authorizer: api.authorizer,
		dataDir: cfg.DataDir, timeout: cfg.RequestTimeout, now: deps.Now, log: deps.Logger,
	}
}

func (h *backupHandler) serve(w http.ResponseWriter, r *request.Request) error {
	if r.Method != http.MethodGet {
		return apierrors.NewGenericServerResponse(http.StatusMethodNotAllowed, "", schema.GroupResource{}, "", "", 0, false)
	}
	withPKI := r.Flag("pki") && h.dataDir != ""
	if err := h.authorize(r, withPKI); err != nil {
		return err
	}
	taken, err := h.take(r.Context(), withPKI)
	if err != nil {
		return err
	}
	h.log.Info("sending a backup", "user", r.User.GetName(), "revision", taken.Revision, "objects", taken.Objects, "pki", len(taken.PKI) > 0)

	// It may take any time, but a client that stops reading must not keep the old objects in memory.
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	out := pacedWriter{w, time.AfterFunc(h.timeout, cancel), h.timeout}
	defer out.stalled.Stop()
	defer request.Interrupt(ctx, http.NewResponseController(w).SetWriteDeadline, 0)()
	w.Header().Set("Content-Type", "application/octet-stream")
	if taken.Write(out) != nil {
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (h *backupHandler) take(ctx context.Context, withPKI bool) (*backup.Backup, error) {
	if err := h.registry.Barrier(ctx); err != nil {
		return nil, err
	}
	taken, err := backup.Of(h.contents(), h.storage.keyring, h.now())
	if err == nil && withPKI {
		taken.PKI, err = backup.ReadPKI(h.dataDir)
	}
	if err != nil {
		return nil, apierrors.NewInternalError(fmt.Errorf("no whole backup can be taken: %w", err))
	}
	return taken, nil
}

// runScheduledBackups does nothing unless the settings name a folder.
func runScheduledBackups(cfg *config.Config, deps *Deps, api *api, life *lifetime) {
	if api.backups == nil {
		return
	}
	h := newBackupHandler(cfg, deps, api)
	take := func(ctx context.Context) (*backup.Backup, error) { return h.take(ctx, h.dataDir != "") }
	life.Go(func(ctx context.Context) { api.backups.Run(ctx, take, h.log) })
}

// authorize asks for the rights to all that a backup gives away. Roles that allow every URL are
// common, and harmless on kube-apiserver, so the right to the route is not enough.
func (h *backupHandler) authorize(r *request.Request, withPKI bool) error {
	needs := []authorizer.AttributesRecord{{Verb: "list", APIGroup: "*", Resource: "*"}, {Verb: "list", Resource: "secrets"}}
	if withPKI {
		// Whoever has the CA's key can be anyone.
		needs = append(needs, authorizer.AttributesRecord{Verb: "*", APIGroup: "*", Resource: "*"})
	}
	for _, need := range needs {
		need.User, need.ResourceRequest = r.User, true
		if err := authz.Require(r.Context(), h.authorizer, need); err != nil {
			return err
		}
	}
	return nil
}

func (h *backupHandler) contents() backup.Contents {
	records, revision := h.storage.store.Contents()
	now, lives := h.now(), map[string]time.Duration{}
	for _, res := range h.resources {
		lives[res.Storage.Collection] = max(lives[res.Storage.Collection], res.Storage.TTL)
	}
	defined := etcdformat.DefinedCollections(records)
	records = slices.DeleteFunc(records, func(r mvcc.Record) bool {
		// An extension server may keep its objects under the same prefix, in its own encoding.
		_, builtIn := lives[r.Collection]
		foreign := r.Entry.Unreadable != "" && !builtIn && !defined[r.Collection] && h.registry.ResourceIn(r.Collection) == nil
		return foreign || r.Collection == system.PeersCollection
	})
	for i, record := range records {
		// A replica does not know how long etcd's leases have left.
		if entry, life := record.Entry, lives[record.Collection]; life > 0 && entry.Expires == 0 {
			header := entry.Header
			header.Expires = now.Add(life).UnixNano()
			records[i].Entry = &mvcc.Entry{Key: entry.Key, Revision: entry.Revision, Body: entry.Body, Header: header}
		}
	}
	return backup.Contents{Records: records, Revision: revision, Level: h.storage.level.Stamp(), Unused: backup.Ahead(revision, now)}
}

// A pacedWriter puts off a timer with each write.
type pacedWriter struct {
	w       http.ResponseWriter
	stalled *time.Timer
	timeout time.Duration
}

func (p pacedWriter) Write(data []byte) (int, error) {
	p.stalled.Reset(p.timeout)
	return p.w.Write(data)
}
