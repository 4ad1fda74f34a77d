// Package logs wraps loggers: to keep trouble that repeats from flooding the log, and to change the verbosity while running.
package logs

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Each message may be logged burst times at once, and then once in each interval.
const (
	burst    = 5
	interval = 5 * time.Second
)

// Limited returns a logger that drops the lines of a message that comes too often. The next line that
// passes says how many were "suppressed". Each message has its own limit, so messages must be constants.
// Make one and keep it: loggers derived from it share its limits. log may be nil, for no log.
func Limited(log *slog.Logger) *slog.Logger {
	if log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(limitedHandler{log.Handler(), &limits{byMessage: map[string]*limit{}}})
}

type limitedHandler struct {
	slog.Handler
	limits *limits
}

type limits struct {
	mu        sync.Mutex
	byMessage map[string]*limit
}

type limit struct {
	pace       *rate.Limiter
	suppressed int
}

// admit reports whether a line passes, and if so how many were dropped since the last that did.
func (l *limits) admit(message string, now time.Time) (passes bool, suppressed int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.byMessage[message]
	if own == nil {
		own = &limit{pace: rate.NewLimiter(rate.Every(interval), burst)}
		l.byMessage[message] = own
	}
	if !own.pace.AllowN(now, 1) {
		own.suppressed++
		return false, 0
	}
	suppressed, own.suppressed = own.suppressed, 0
	return true, suppressed
}

func (h limitedHandler) Handle(ctx context.Context, line slog.Record) error {
	passes, suppressed := h.limits.admit(line.Message, line.Time)
	if !passes {
		return nil
	}
	if suppressed > 0 {
		line = line.Clone()
		line.AddAttrs(slog.Int("suppressed", suppressed))
	}
	return h.Handler.Handle(ctx, line)
}

func (h limitedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return limitedHandler{h.Handler.WithAttrs(attrs), h.limits}
}

func (h limitedHandler) WithGroup(name string) slog.Handler {
	return limitedHandler{h.Handler.WithGroup(name), h.limits}
}
