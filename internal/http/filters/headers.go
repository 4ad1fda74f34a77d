package filters

import (
	"encoding/binary"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"
)

const auditIDHeader = "Audit-Id"

// Headers holds the settings that add headers to every response.
type Headers struct {
	// HSTS holds the directives of Strict-Transport-Security.
	HSTS []string
	// Origins are those of the web pages that may call the server.
	Origins []*regexp.Regexp
	// GoawayChance is the share of HTTP/2 requests after which the client must connect anew.
	GoawayChance float64
}

// withHeaders adds the headers of every response, and answers a browser's preflight request.
func (c *Config) withHeaders(x *exchange, next handler) {
	header, r, settings := x.w.Header(), x.raw, &c.Headers
	if given := r.Header[auditIDHeader]; len(given) > 0 && given[0] != "" {
		x.auditID[0] = given[0]
	} else {
		x.auditID[0] = newAuditID()
	}
	header[auditIDHeader] = x.auditID[:]
	header["Cache-Control"] = []string{"no-cache, private"}
	if len(settings.HSTS) > 0 {
		header.Set("Strict-Transport-Security", strings.Join(settings.HSTS, "; "))
	}
	if settings.GoawayChance > 0 && rand.Float64() < settings.GoawayChance {
		x.goAway()
	}
	if origin := settings.allowedOrigin(r); origin != "" {
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Allow-Credentials", "true")
		header.Set("Access-Control-Allow-Methods", "POST, GET, OPTIONS, PUT, DELETE, PATCH")
		header.Set("Access-Control-Allow-Headers", "Content-Type, Content-Length, Accept-Encoding, X-CSRF-Token, Authorization, X-Requested-With, If-Modified-Since")
		header.Set("Access-Control-Expose-Headers", "Date")
		if r.Method == http.MethodOptions {
			x.w.WriteHeader(http.StatusNoContent)
			return
		}
	}
	next(x)
}

// newAuditID returns a random UUID. It is no secret, since a client may choose its own, so the runtime's generator will do.
func newAuditID() string {
	var id uuid.UUID
	binary.LittleEndian.PutUint64(id[:8], rand.Uint64())
	binary.LittleEndian.PutUint64(id[8:], rand.Uint64())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80 // version 4, variant 1
	return id.String()
}

// allowedOrigin returns the origin of the web page that sent a request, or "" unless it may call the server.
func (h *Headers) allowedOrigin(r *http.Request) string {
	if len(h.Origins) == 0 {
		return ""
	}
	origin := r.Header.Get("Origin")
	if !slices.ContainsFunc(h.Origins, func(allowed *regexp.Regexp) bool { return allowed.MatchString(origin) }) {
		return ""
	}
	return origin
}

// goAway has an HTTP/2 client finish its requests and connect anew.
func (x *exchange) goAway() {
	if x.raw.ProtoMajor == 2 {
		x.w.Header().Set("Connection", "close") // which HTTP/2 turns into a graceful GOAWAY
	}
}
