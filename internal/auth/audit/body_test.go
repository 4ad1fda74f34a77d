package audit

import (
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/request"
)

func trailOf(verb, path string) *Trail {
	resource, subresource, _ := strings.Cut(path, "/")
	return &Trail{request: &request.Request{Verb: verb, Resource: resource, Subresource: subresource}}
}

func TestBodies(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for name, c := range map[string]struct {
		path       string
		omit       bool
		body, want string
	}{
		"other resources stay as they are": {"configmaps", false, `{"z":1,"token":"t"}`, `{"z":1,"token":"t"}`},
		"a Secret loses only its tokens":   {"secrets", false, `{"data":{"k":"v","token":"t"}}`, `{"data":{"k":"v","token":"REDACTED"}}`},
		"a TokenRequest loses its token":   {"serviceaccounts/token", false, `{"status":{"token":"t"}}`, `{"status":{"token":"REDACTED"}}`},
		"a TokenReview loses its token":    {"tokenreviews", false, `{"spec":{"token":"t"}}`, `{"spec":{"token":"REDACTED"}}`},
		"a JSON patch loses its token":     {"secrets", false, `[{"path":"/data/token","value":"t"}]`, `[{"path":"/data/token","value":"REDACTED"}]`},
		"an escaped key hides no token":    {"secrets", false, `{"t\u006fken":"t"}`, `{"token":"REDACTED"}`},
		"a repeated key hides no token":    {"secrets", false, `{"data":{"token":"t"},"data":{}}`, `{"data":{}}`},
		"an unreadable Secret is left out": {"secrets", false, nested(10001), ""},
		"an object loses managedFields":    {"pods", true, `{"metadata":{"managedFields":[]}}`, `{"metadata":{}}`},
		"so do a list's items":             {"pods", true, `{"items":[{"metadata":{"managedFields":[]}}]}`, `{"items":[{"metadata":{}}]}`},
		"so do a Table's rows":             {"pods", true, `{"rows":[{"object":{"metadata":{"managedFields":[]}}}]}`, `{"rows":[{"object":{"metadata":{}}}]}`},
		"large numbers keep their digits":  {"pods", true, `{"n":9007199254740993}`, `{"n":9007199254740993}`},
		"bad UTF-8 is replaced":            {"pods", false, "\"\xff\"", "\"\uFFFD\""},
		"what fits in a batch stays JSON":  {"pods", false, nested(9997), nested(9997)},
		"what is deeper becomes a string":  {"pods", false, nested(9998), `"` + nested(9998) + `"`},
	} {
		trail, got := trailOf("create", c.path), ""
		trail.omitManagedFields = c.omit
		if body := trail.body([]byte(c.body)); body != nil {
			got = string(body.Raw)
		}
		if got != c.want {
			t.Errorf("%s: got %.100s", name, got)
		}
	}
}

func TestWhichMessagesAreWithheld(t *testing.T) {
	for name, c := range map[string]struct {
		verb, path, field string
		code              int32
		want              bool
	}{
		"an undecodable Secret":    {"create", "secrets", "", http.StatusBadRequest, true},
		"a mistyped patch":         {"patch", "secrets", "patch", http.StatusUnprocessableEntity, true},
		"a mistyped apply":         {"patch", "secrets", "", http.StatusInternalServerError, true},
		"an undecodable review":    {"create", "tokenreviews", "", http.StatusBadRequest, true},
		"not a field's validation": {"create", "secrets", "metadata.name", http.StatusUnprocessableEntity, false},
		"not a refusal":            {"patch", "secrets", "", http.StatusForbidden, false},
		"not a read's bad options": {"list", "secrets", "", http.StatusBadRequest, false},
		"not that of another kind": {"patch", "pods", "patch", http.StatusUnprocessableEntity, false},
	} {
		status := &metav1.Status{Code: c.code, Message: "m", Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Field: c.field, Message: "m"}}}}
		got := trailOf(c.verb, c.path).safeStatus(status)
		if (got.Message == withheld) != c.want || got.Details.Causes[0].Message != got.Message {
			t.Errorf("%s: got %v", name, got)
		}
		if status.Message != "m" || status.Details.Causes[0].Message != "m" {
			t.Errorf("%s: the client's Status became %v", name, status)
		}
	}
}
