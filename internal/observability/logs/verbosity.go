package logs

import (
	"context"
	"log/slog"
	"sync/atomic"
)

// A Verbosity overrides the level of a logger, once it has been set.
type Verbosity struct{ level atomic.Pointer[slog.Level] }

// Adjustable returns a logger that is log until the Verbosity is set.
func Adjustable(log *slog.Logger) (*slog.Logger, *Verbosity) {
	v := &Verbosity{}
	return slog.New(adjustableHandler{log.Handler(), v}), v
}

// Set has the effect of the flag -v.
func (v *Verbosity) Set(verbosity int) { v.level.Store(new(-slog.Level(verbosity))) }

type adjustableHandler struct {
	slog.Handler
	verbosity *Verbosity
}

func (h adjustableHandler) Enabled(ctx context.Context, level slog.Level) bool {
	if least := h.verbosity.level.Load(); least != nil {
		return level >= *least
	}
	return h.Handler.Enabled(ctx, level)
}

func (h adjustableHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return adjustableHandler{h.Handler.WithAttrs(attrs), h.verbosity}
}

func (h adjustableHandler) WithGroup(name string) slog.Handler {
	return adjustableHandler{h.Handler.WithGroup(name), h.verbosity}
}
