// Package panics keeps a panic in one control plane's background work from ending a process that has others.
package panics

import (
	"context"
	"fmt"
	"runtime/debug"
)

type handlerKey struct{}

// WithHandler returns a context for work whose panics are passed to handle, with their stack. The work that
// panicked has ended, and may have left anything half done, so handle must see to it that its owner is stopped.
func WithHandler(ctx context.Context, handle func(error)) context.Context {
	return context.WithValue(ctx, handlerKey{}, handle)
}

// Contain is deferred at the top of a goroutine. Unless ctx has a handler, it lets a panic end the process.
func Contain(ctx context.Context) {
	handle, found := ctx.Value(handlerKey{}).(func(error))
	if !found {
		return
	}
	if cause := recover(); cause != nil {
		handle(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
	}
}
