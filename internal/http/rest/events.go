package rest

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/net/websocket"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/request"
)

// An eventWriter frames watch events and gathers them into few writes. It holds no buffer while idle.
type eventWriter struct {
	protobuf bool
	to       io.Writer
	// push sends on what has been written. It is nil if each write is a message of its own.
	push   func() error
	series *metrics.Watches

	pooled *[]byte
	data   []byte
}

// write adds an event, whose object appendObject encodes.
func (e *eventWriter) write(eventType watch.EventType, appendObject func([]byte) ([]byte, error)) error {
	if e.pooled == nil {
		e.pooled = buffers.Get().(*[]byte)
		e.data = (*e.pooled)[:0]
	}
	frame := e.frameJSON
	if e.protobuf {
		frame = e.frameProtobuf
	}
	data, err := frame(eventType, appendObject)
	if err != nil {
		return err
	}
	e.series.Sent(len(data) - len(e.data))
	e.data = data
	if e.push == nil || len(data) > spillAbove {
		return e.drain()
	}
	return nil
}

func (e *eventWriter) frameJSON(eventType watch.EventType, appendObject func([]byte) ([]byte, error)) ([]byte, error) {
	out, err := appendObject(append(append(append(e.data, `{"type":"`...), eventType...), `","object":`...))
	return append(out, "}\n"...), err
}

func (e *eventWriter) frameProtobuf(eventType watch.EventType, appendObject func([]byte) ([]byte, error)) ([]byte, error) {
	const typeField, objectField, rawField = 1, 2, 1
	scratch := buffers.Get().(*[]byte)
	object, err := appendObject((*scratch)[:0])
	defer recycle(scratch, object)

	out := e.data
	if e.push != nil {
		size := codec.FieldSize([]byte(eventType)) + codec.NestedFieldSize(object)
		out = binary.BigEndian.AppendUint32(out, uint32(size))
	}
	out = codec.AppendField(out, typeField, []byte(eventType))
	return codec.AppendNestedField(out, objectField, rawField, object), err
}

func (e *eventWriter) drain() error {
	if e.pooled == nil {
		return nil
	}
	_, err := e.to.Write(e.data)
	recycle(e.pooled, e.data)
	e.pooled, e.data = nil, nil
	return err
}

// flush sends all events so far.
func (e *eventWriter) flush() error {
	if err := e.drain(); err != nil || e.push == nil {
		return err
	}
	return e.push()
}

func streamOverHTTP(ctx context.Context, x *exchange, compress bool, run func(*eventWriter)) {
	contentType := string(x.as.Format)
	if x.as.Format == codec.Protobuf {
		contentType += ";stream=watch"
	}
	controller := http.NewResponseController(x.w)
	defer request.Interrupt(ctx, controller.SetWriteDeadline, sendLastBookmark)()
	out := &eventWriter{to: x.w, push: controller.Flush}
	if compress {
		x.w.Header().Set("Content-Encoding", "gzip")
		x.w.Header().Add("Vary", "Accept-Encoding")
		members := &gzipMembers{to: x.w}
		defer members.end() //nolint:errcheck // it fails only if the client is gone
		out.to, out.push = members, func() error { return cmp.Or(members.end(), controller.Flush()) }
	}
	sendHeader(x.w, x.r, http.StatusOK, contentType)
	run(out)
}

// gzipMembers compresses a stream as a series of gzip members, which readers take for one. A compressor
// takes far more memory than the rest of a watch, and this way an idle watch has none.
type gzipMembers struct {
	to         io.Writer
	compressor *gzip.Writer
}

func (g *gzipMembers) Write(data []byte) (int, error) {
	if g.compressor == nil {
		g.compressor = compressors.Get().(*gzip.Writer)
		g.compressor.Reset(g.to)
	}
	return g.compressor.Write(data)
}

// end completes the member that has been begun, if any.
func (g *gzipMembers) end() error {
	if g.compressor == nil {
		return nil
	}
	// Go's reader holds a member's last bytes back until the next member begins, unless they were flushed.
	err := cmp.Or(g.compressor.Flush(), g.compressor.Close())
	g.compressor.Reset(nil)
	compressors.Put(g.compressor)
	g.compressor = nil
	return err
}

func isWebSocket(r *http.Request) bool {
	return r.ProtoMajor == 1 && strings.EqualFold(r.Header.Get("Upgrade"), "websocket") &&
		strings.Contains(strings.ToLower(r.Header.Get("Connection")), "upgrade")
}

// streamOverWebSocket sends each event as one message. It calls hangUp when the client does.
// The library refuses a handshake that has no Origin, or several subprotocols.
func streamOverWebSocket(ctx context.Context, hangUp func(), x *exchange, run func(*eventWriter)) {
	websocket.Handler(func(conn *websocket.Conn) {
		defer conn.Close()
		defer request.Interrupt(ctx, conn.SetWriteDeadline, sendLastBookmark)()
		go func() {
			defer hangUp()
			_, _ = io.Copy(io.Discard, conn) // which answers pings, and ends with the connection
		}()
		if x.as.Format == codec.Protobuf {
			conn.PayloadType = websocket.BinaryFrame
		}
		run(&eventWriter{to: conn})
	}).ServeHTTP(x.w, x.r.Request)
}
