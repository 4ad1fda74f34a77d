package request

import (
	"context"
	"time"
)

// Interrupt makes a blocked read or write of a request fail, a grace period
// after ctx ends. setDeadline is a method of its http.ResponseController.
// The handler must call release before it returns.
func Interrupt(ctx context.Context, setDeadline func(time.Time) error, grace time.Duration) (release func()) {
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(done)
		_ = setDeadline(time.Now().Add(grace)) // fails only if the connection is gone
	})
	return func() {
		if !stop() {
			<-done
		}
	}
}
