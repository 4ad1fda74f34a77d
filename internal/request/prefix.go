package request

import (
	"context"
	"net/http"
	"strings"
)

type prefixKey struct{}

// WithoutPrefix returns a request as the control plane sees it that is served below a path, such as /clusters/red.
func WithoutPrefix(r *http.Request, prefix string) *http.Request {
	inner := r.WithContext(context.WithValue(r.Context(), prefixKey{}, prefix))
	inner.URL = new(*r.URL)
	inner.URL.Path, inner.URL.RawPath = strings.TrimPrefix(r.URL.Path, prefix), strings.TrimPrefix(r.URL.RawPath, prefix)
	if inner.URL.Path == "" {
		inner.URL.Path = "/"
	}
	inner.RequestURI = inner.URL.RequestURI()
	return inner
}

// Prefix returns what WithoutPrefix has taken from a request's path, which links and redirects need again.
func Prefix(r *http.Request) string {
	prefix, _ := r.Context().Value(prefixKey{}).(string)
	return prefix
}
