package host

import (
	"context"
	"errors"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Fork starts an independent host that begins with this one's objects, certificates and signing keys.
// This one must be standalone and on the memory store, and may be closed. cfg and deps must describe the same API.
func (h *Host) Fork(ctx context.Context, cfg config.Config, deps Deps) (*Host, error) {
	if !h.config.Standalone {
		return nil, errors.New("only a standalone server can be forked")
	}
	cfg.Level, deps.Template = h.config.Level, h.plane.Store()
	return start(ctx, cfg, deps, h)
}

// NewTemplate returns a store for Deps.Template. It has the bootstrap objects that are the same in every
// standalone server of the release with default settings, as its controllers leave them. Making those is most of a start.
func NewTemplate(ctx context.Context, release level.Release) (*mvcc.Store, error) {
	cfg := config.StandaloneDefaults()
	cfg.Level.Release, cfg.Port, cfg.Lifecycle = release, 0, []string{"clusterrole-aggregation"}
	h, err := Start(ctx, cfg, Deps{})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(h.plane.Settle(ctx), h.Close()); err != nil {
		return nil, err
	}
	return h.plane.Template()
}

// A StartFunc starts a host, as Start and Fork do.
type StartFunc func(ctx context.Context, cfg config.Config, deps Deps) (*Host, error)

type startFuncKey struct{}

// WithStartFunc returns a context with which keelson.Start calls start in place of Start. Only package
// keelson can translate a program's kinds and admission functions, and this is how keelsontest gets
// the translation without adding to the public API.
func WithStartFunc(ctx context.Context, start StartFunc) context.Context {
	return context.WithValue(ctx, startFuncKey{}, start)
}

// StartFuncFrom returns what WithStartFunc was given, or else Start.
func StartFuncFrom(ctx context.Context) StartFunc {
	if start, found := ctx.Value(startFuncKey{}).(StartFunc); found {
		return start
	}
	return Start
}
