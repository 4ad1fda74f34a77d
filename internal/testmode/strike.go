package testmode

import (
	"context"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/request"
)

// A strike is what a fault does to one request.
type strike struct {
	Fault
	lifted <-chan struct{}
}

func (s strike) wait(ctx context.Context) error {
	select {
	case <-time.After(s.hold()):
	case <-s.lifted:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (s strike) carryOut(w http.ResponseWriter, r *request.Request, serve request.Handler) error {
	if err := s.wait(r.Context()); err != nil {
		return err
	}
	if s.LoseResponse && !r.LongRunning() {
		_ = serve(lostWriter{http.Header{}}, r) // a refusal is lost like any other response
	}
	switch {
	case s.Code == 0 && s.LoseResponse:
		breakOff()
	case s.Code == 0:
		return serve(w, r)
	}
	const cause = "a fault injected by the test"
	seconds := int((s.RetryAfter.Duration + time.Second - 1) / time.Second)
	target := schema.GroupResource{Group: r.Group, Resource: r.Resource}
	err := apierrors.NewGenericServerResponse(s.Code, r.Method, target, r.Name, cause, seconds, false)
	if !strings.Contains(err.ErrStatus.Message, cause) {
		err.ErrStatus.Message += ": " + cause
	}
	return err
}

// A lostWriter takes a response that no client gets.
type lostWriter struct{ header http.Header }

func (w lostWriter) Header() http.Header          { return w.header }
func (lostWriter) WriteHeader(int)                {}
func (lostWriter) Write(data []byte) (int, error) { return len(data), nil }

// A laggingWriter holds a watch's events back while a fault says so. The watch flushes after its
// initial events, which stand for a list and are never held, and then after each batch.
type laggingWriter struct {
	http.ResponseWriter
	ctx     context.Context
	faults  *faults
	watch   Request
	flushed bool
}

func (w *laggingWriter) Write(data []byte) (int, error) {
	if w.flushed {
		w.flushed = false
		if s, struck := w.faults.claimLag(w.watch); struck {
			if err := s.wait(w.ctx); err != nil {
				return 0, err
			}
		}
	}
	return w.ResponseWriter.Write(data)
}

// FlushError and Unwrap are for http.ResponseController.
func (w *laggingWriter) FlushError() error {
	w.flushed = true
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *laggingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
