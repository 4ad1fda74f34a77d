package registry

import (
	"encoding/base64"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A token, whoever made it, stays in its request's namespace.
func FuzzForgedContinueToken(f *testing.F) {
	for _, start := range []string{"a", "/a\\u0000", "../other/a", "//", ""} {
		f.Add([]byte(`{"v":"meta.k8s.io/v1","rv":-1,"start":"` + start + `"}`))
	}
	f.Fuzz(func(t *testing.T, forged []byte) {
		for _, token := range []string{string(forged), base64.RawURLEncoding.EncodeToString(forged)} {
			revision, from, err := parseContinueToken(&resource.Request{Namespace: "own"}, token)
			if err == nil && (revision < 0 || !strings.HasPrefix(from, "own/") || strings.Contains(from, "/../")) {
				t.Errorf("%q goes on from %q at %d", forged, from, revision)
			}
		}
	})
}

func FuzzContinueTokenRoundTrip(f *testing.F) {
	f.Add("system:a<b>", uint32(7), true)
	f.Add("...", uint32(0), false)
	f.Fuzz(func(t *testing.T, name string, revision uint32, inNamespace bool) {
		if name == "" || !utf8.ValidString(name) || len(content.IsPathSegmentName(name)) > 0 {
			return
		}
		req, want := &resource.Request{}, mvcc.Key("own", name)+"\x00"
		if inNamespace {
			req.Namespace = "own"
		}
		got, from, err := parseContinueToken(req, continueToken(req, int64(revision)+1, want))
		if err != nil || got != int64(revision)+1 || from != want {
			t.Errorf("%q came back as %q at %d (%v)", want, from, got, err)
		}
	})
}
