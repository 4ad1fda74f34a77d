package server

import (
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// HTTPConfig holds the settings of the protocol, which apply before a request is read.
type HTTPConfig struct {
	// HSTS holds the directives of Strict-Transport-Security.
	HSTS []string
	// Origins are those of the web pages that may call the server.
	Origins []*regexp.Regexp
	// GoawayChance is the share of HTTP/2 requests after which the client must connect anew.
	GoawayChance float64
	// MaxStreams limits an HTTP/2 connection. 0 means 1,000.
	MaxStreams   int
	DisableHTTP2 bool
	// ClientTimeout is how long a client may take over its handshake or its headers, or leave an HTTP/2 connection unread. 0 means 32 seconds.
	ClientTimeout time.Duration
}

// setHeaders adds those that the settings ask for. It reports whether they are the whole answer.
func (c *HTTPConfig) setHeaders(header http.Header, r *http.Request) (preflight bool) {
	if len(c.HSTS) > 0 {
		header.Set("Strict-Transport-Security", strings.Join(c.HSTS, "; "))
	}
	if c.GoawayChance > 0 && r.ProtoMajor == 2 && rand.Float64() < c.GoawayChance {
		header.Set("Connection", "close") // which HTTP/2 turns into a graceful GOAWAY
	}
	if len(c.Origins) == 0 {
		return false
	}
	origin := r.Header.Get("Origin")
	if origin == "" || !slices.ContainsFunc(c.Origins, func(allowed *regexp.Regexp) bool { return allowed.MatchString(origin) }) {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Allow-Credentials", "true")
	header.Set("Access-Control-Allow-Methods", "POST, GET, OPTIONS, PUT, DELETE, PATCH")
	header.Set("Access-Control-Allow-Headers", "Content-Type, Content-Length, Accept-Encoding, X-CSRF-Token, Authorization, X-Requested-With, If-Modified-Since")
	header.Set("Access-Control-Expose-Headers", "Date")
	return r.Method == http.MethodOptions
}
