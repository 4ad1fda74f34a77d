package rest

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/keelson/keelson/internal/request"
)

const (
	// gzipAbove is the size past which a response is compressed for clients that accept it.
	gzipAbove = 128 << 10
	// spillAbove is how much of a response is gathered for one write.
	spillAbove = 160 << 10
)

var (
	buffers     = sync.Pool{New: func() any { return new([]byte) }}
	compressors = sync.Pool{New: func() any {
		compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
		return compressor
	}}
)

// A body is a response in the making. Its maker appends to data, and calls
// spill now and then, so that no more than a little of it is ever in memory.
type body struct {
	data []byte

	w           http.ResponseWriter
	r           *request.Request
	code        int
	contentType string
	pooled      *[]byte
	// out is set once the header has been sent.
	out        io.Writer
	compressor *gzip.Writer
}

func newBody(w http.ResponseWriter, r *request.Request, code int, contentType string) *body {
	pooled := buffers.Get().(*[]byte)
	return &body{data: (*pooled)[:0], pooled: pooled, w: w, r: r, code: code, contentType: contentType}
}

// spill sends what has been gathered, if that is much.
func (b *body) spill() error {
	if len(b.data) < spillAbove {
		return nil
	}
	return b.send(false)
}

// finish sends the rest, unless err says that making the response failed. It
// returns err if that can still be sent instead, and otherwise breaks the connection.
func (b *body) finish(err error) error {
	if err == nil {
		err = b.send(true)
	}
	if b.compressor != nil {
		if err == nil {
			err = b.compressor.Close()
		}
		b.compressor.Reset(nil)
		compressors.Put(b.compressor)
	}
	recycle(b.pooled, b.data)
	if err != nil && b.out != nil {
		panic(http.ErrAbortHandler)
	}
	return err
}

func recycle(pooled *[]byte, data []byte) {
	if cap(data) <= 2*spillAbove {
		*pooled = data
		buffers.Put(pooled)
	}
}

func (b *body) send(whole bool) error {
	if b.out == nil {
		header := b.w.Header()
		b.out = b.w
		if len(b.data) > gzipAbove && acceptsGzip(b.r) && b.r.Level.Enabled("APIResponseCompression") {
			header.Set("Content-Encoding", "gzip")
			header.Add("Vary", "Accept-Encoding")
			b.compressor = compressors.Get().(*gzip.Writer)
			b.compressor.Reset(b.w)
			b.out = b.compressor
		} else if whole {
			header["Content-Length"] = []string{strconv.Itoa(len(b.data))}
		}
		sendHeader(b.w, b.r, b.code, b.contentType)
	}
	_, err := b.out.Write(b.data)
	b.data = b.data[:0]
	return err
}

func acceptsGzip(r *request.Request) bool {
	for coding := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if strings.TrimSpace(coding) == "gzip" {
			return true
		}
	}
	return false
}

func sendHeader(w http.ResponseWriter, r *request.Request, code int, contentType string) {
	header := w.Header()
	header["Content-Type"] = []string{contentType}
	for _, warning := range fitWarnings(r.Notes.Warnings()) {
		if line, err := utilnet.NewWarningHeader(299, "-", warning); err == nil {
			header.Add("Warning", line)
		}
	}
	w.WriteHeader(code)
}

// fitWarnings shortens each warning and drops the later ones, if together they are too long for headers.
func fitWarnings(warnings []string) []string {
	const allRunes, eachRunes = 4096, 256
	total := 0
	for _, warning := range warnings {
		total += utf8.RuneCountInString(warning)
	}
	if total <= allRunes {
		return warnings
	}
	var fitted []string
	for total = 0; total < allRunes && len(warnings) > 0; warnings = warnings[1:] {
		runes := []rune(warnings[0])
		runes = runes[:min(len(runes), eachRunes)]
		fitted, total = append(fitted, string(runes)), total+len(runes)
	}
	return fitted
}
