package host

import "net/http"

const (
	// bufferedBytes is how much of a body net/http keeps until the handler returns, and then sends with the end of the stream.
	bufferedBytes = 4 << 10
	// smallFrame is the most that it puts in a frame without starting a goroutine to write it.
	smallFrame = bufferedBytes - 9
	// smallBody is well within the window of a stream, in either direction.
	smallBody = 32 << 10
)

// serveCorked has a response in HTTP/2 take few system calls.
// In HTTP/1.1 no write need follow the body, so nothing would send what is held.
func serveCorked(next http.Handler, w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor != 2 {
		next.ServeHTTP(w, r)
		return
	}
	corking := &corkingWriter{ResponseWriter: w, conn: r.Context().Value(corkableKey{}).(*corkable)}
	if r.ContentLength > 0 && r.ContentLength <= smallBody {
		corking.conn.uploads.Add(1)
		defer corking.conn.uploads.Add(-1)
	}
	next.ServeHTTP(corking, r)
	if !corking.flushed && corking.written > 0 && corking.written <= bufferedBytes && r.Method != http.MethodHead {
		corking.conn.corkOnce() // the headers are still to be written, and then the body
	}
}

// A corkingWriter corks its connection during each write.
type corkingWriter struct {
	http.ResponseWriter
	conn    *corkable
	written int
	flushed bool
}

func (w *corkingWriter) Write(data []byte) (n int, err error) {
	w.conn.cork()
	defer w.conn.uncork()
	if w.flushed || w.written+len(data) > smallBody {
		w.conn.bulk.Add(1)
		defer w.conn.bulk.Add(-1)
	}
	if w.written == 0 && len(data) > bufferedBytes && len(data) <= 2*smallFrame && w.Header()["Content-Length"] != nil {
		n, err = w.writeInTwo(data)
	} else {
		n, err = w.ResponseWriter.Write(data)
	}
	w.written += n
	return n, err
}

// writeInTwo sends a body as two small frames, of which the second ends the stream.
// That costs less than a large frame and an empty one.
func (w *corkingWriter) writeInTwo(data []byte) (int, error) {
	first, err := w.ResponseWriter.Write(data[:smallFrame])
	if err != nil {
		return first, err
	}
	if err := http.NewResponseController(w.ResponseWriter).Flush(); err != nil {
		return first, err
	}
	second, err := w.ResponseWriter.Write(data[smallFrame:])
	return first + second, err
}

// FlushError and Unwrap are for http.ResponseController.
func (w *corkingWriter) FlushError() error {
	w.flushed = true
	defer w.conn.hasten()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *corkingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
