package filters

import (
	"bufio"
	"net"
	"net/http"

	"github.com/keelson/keelson/internal/auth/audit"
)

// A responseWriter knows the status and the size of what has been written to it.
type responseWriter struct {
	http.ResponseWriter
	code  int
	bytes int
	// streaming is the audit trail of a long-running request, whose start is recorded.
	streaming *audit.Trail
	// onStatus, if set, is told the status.
	onStatus func(code int)
	// onHijack, if set, is called once a handler has taken the connection over.
	onHijack func()
}

func (w *responseWriter) started(code int) {
	if w.code == 0 && (code >= http.StatusOK || code == http.StatusSwitchingProtocols) {
		w.code = code
		w.streaming.Started(code)
		if w.onStatus != nil {
			w.onStatus(code)
		}
	}
}

func (w *responseWriter) WriteHeader(code int) {
	w.started(code)
	w.ResponseWriter.WriteHeader(code)
}

func (w *responseWriter) Write(data []byte) (int, error) {
	w.started(http.StatusOK)
	n, err := w.ResponseWriter.Write(data)
	w.bytes += n
	return n, err
}

// Unwrap is for http.ResponseController. Flush and Hijack are for libraries that do not use one.
func (w *responseWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *responseWriter) Flush() { _ = w.FlushError() }

func (w *responseWriter) FlushError() error {
	w.started(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *responseWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	w.started(http.StatusSwitchingProtocols)
	if w.onHijack != nil {
		w.onHijack()
	}
	return conn, buffered, nil
}
