package filters

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// withPanicRecovery logs a panic and breaks off its request, and no other.
func (c *Config) withPanicRecovery(x *exchange, next handler) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
			c.Log.Error("a request panicked", "method", x.raw.Method, "path", x.raw.URL.Path, "cause", cause, "stack", string(debug.Stack()))
		}
		panic(http.ErrAbortHandler)
	}()
	next(x)
}

// withRequestInfo refuses a request whose verb and resource cannot be worked out.
func (c *Config) withRequestInfo(x *exchange, next handler) {
	if x.unparsed != nil {
		http.Error(&x.w, fmt.Sprintf("Internal Server Error: %q: failed to create RequestInfo: %v", x.raw.RequestURI, x.unparsed),
			http.StatusInternalServerError)
		return
	}
	x.r.Level = c.Registry.Level()
	next(x)
}

// withDeadline gives a request a context that ends at its deadline, or with the server if it is long-running.
func (c *Config) withDeadline(x *exchange, next handler) {
	r := x.r
	if r.LongRunning() {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(c.Running, cancel)()
		r.Request = r.WithContext(ctx)
		next(x)
		return
	}
	timeout := c.RequestTimeout
	if text := r.Query.Get("timeout"); text != "" {
		asked, err := time.ParseDuration(text)
		if err != nil {
			c.refuseUnauthenticated(x, apierrors.NewBadRequest("invalid timeout specified in the request URL - "+err.Error()))
			return
		}
		if asked > 0 {
			timeout = min(timeout, asked)
		}
	}
	ctx := newDeadline(r.Context(), timeout, x.w.ResponseWriter)
	defer ctx.end()
	r.Request = r.WithContext(ctx)
	if r.ProtoMajor == 1 && httpstream.IsUpgradeRequest(r.Request) {
		defer c.allowUpgrade(x, ctx.spareWrites)()
	}
	next(x)
}

// withFlowControl has a request wait for a seat, or turns it away.
func (c *Config) withFlowControl(x *exchange, next handler) {
	ticket := &x.ticket
	err := c.FlowControl.Acquire(ticket, x.w.Header(), x.r)
	x.span.Seated(ticket.Schema, ticket.Level, ticket.Waited, err)
	if err != nil {
		x.w.Header().Set("Retry-After", "1")
		http.Error(&x.w, "Too many requests, please try again later.", http.StatusTooManyRequests)
		return
	}
	defer ticket.Release()
	next(x)
}

// withBarrier makes a request see every write that any server on the same etcd had completed when it came. A read that
// names a resourceVersion asks for less, and so works while etcd is away. So do reviews, extension servers and the server's own routes.
func (c *Config) withBarrier(x *exchange, next handler) {
	r := x.r
	switch {
	case !c.Registry.IsReplica():
	case !r.IsResourceRequest():
		if path := r.URL.Path; strings.HasPrefix(path, "/apis") || strings.HasPrefix(path, "/openapi") {
			c.Registry.TryBarrier(r.Context())
		}
	case r.IsReadOnly() && (r.Query.Get("resourceVersion") != "" || r.Query.Get("continue") != ""):
	default:
		if err := c.awaitReplica(r); err != nil {
			x.fail(err)
			return
		}
	}
	next(x)
}

func (c *Config) awaitReplica(r *request.Request) error {
	stored := func() *resource.Resource {
		found := c.Registry.Version(schema.GroupVersion{Group: r.Group, Version: r.Version}).Resource(r.Resource)
		if found == nil || !found.Stored() {
			return nil
		}
		return found
	}
	found := stored()
	if found == nil {
		c.Registry.TryBarrier(r.Context()) // which may bring its definition
		found = stored()
	}
	if found == nil {
		return nil
	}
	return c.Registry.BarrierFor(r.Context(), found)
}
