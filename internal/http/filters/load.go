package filters

import (
	"strings"
	"time"

	"github.com/keelson/keelson/internal/observability/load"
	"github.com/keelson/keelson/internal/request"
)

// recordLoad counts a request that has ended, for keelson top.
func (c *Config) recordLoad(x *exchange, code int, took time.Duration) {
	result := load.Result{At: time.Now(), Code: code, Bytes: x.w.bytes, Queued: x.ticket.Waited}
	if !x.r.LongRunning() {
		result.Busy = max(0, took-result.Queued)
	}
	c.Load.Record(loadKey(x.r), result)
}

// withWatchCount counts a watch for as long as it is open.
func (c *Config) withWatchCount(x *exchange, next handler) {
	if x.r.Verb == "watch" {
		key := loadKey(x.r)
		c.Load.Watching(key, 1)
		defer c.Load.Watching(key, -1)
	}
	next(x)
}

func loadKey(r *request.Request) load.Key {
	key := load.Key{User: "(unauthenticated)", Verb: r.Verb, Group: r.Group, Resource: r.Resource, Subresource: r.Subresource}
	if r.User != nil {
		key.User = r.User.GetName()
	}
	if path := r.URL.Path; !r.IsResourceRequest() && path != "" {
		first, _, _ := strings.Cut(path[1:], "/")
		key.Resource = path[:1+len(first)]
	}
	return key
}
