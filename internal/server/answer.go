package server

import (
	"bufio"
	"net"
	"net/http"

	"github.com/keelson/keelson/internal/auth/audit"
	"github.com/keelson/keelson/internal/observability/metrics"
)

// An answer is a ResponseWriter that knows its status.
type answer struct {
	http.ResponseWriter
	// conn is nil unless the answer's writes may be gathered.
	conn  *corkable
	code  int
	bytes int
	span  metrics.Span
	// streaming is the trail of a long-running request, whose start is recorded.
	streaming *audit.Trail
	// report, if set, is told the status.
	report func(code int)
}

func (a *answer) started(code int) {
	if a.code == 0 && (code >= http.StatusOK || code == http.StatusSwitchingProtocols) {
		a.code = code
		a.streaming.Started(code)
		if a.report != nil {
			a.report(code)
		}
	}
}

func (a *answer) WriteHeader(code int) {
	a.started(code)
	a.ResponseWriter.WriteHeader(code)
}

func (a *answer) Write(data []byte) (int, error) {
	a.started(http.StatusOK)
	if a.conn != nil {
		a.conn.cork()
		defer a.conn.uncork()
	}
	n, err := a.ResponseWriter.Write(data)
	a.bytes += n
	return n, err
}

// Unwrap is for http.ResponseController. Flush and Hijack are for libraries that do not use one.
func (a *answer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *answer) Flush() { _ = a.FlushError() }

func (a *answer) FlushError() error {
	a.started(http.StatusOK)
	if a.conn != nil {
		defer a.conn.hasten()
	}
	return http.NewResponseController(a.ResponseWriter).Flush()
}

func (a *answer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(a.ResponseWriter).Hijack()
	if err == nil {
		a.started(http.StatusSwitchingProtocols)
	}
	return conn, buffered, err
}
