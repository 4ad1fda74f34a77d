package rest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/request"
)

func FuzzNegotiate(f *testing.F) {
	for _, seed := range []string{
		"", "*/*", "application/yaml", "application/vnd.kubernetes.protobuf, application/json;q=0.5", "text/html;q=NaN,;;=,/",
		"application/json;as=Table;g=meta.k8s.io;v=v1,application/*;stream=watch;pretty=1", `application/json; charset="utf-8"`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, header string) {
		r := &request.Request{Request: &http.Request{Header: http.Header{"Accept": {header}, "Content-Type": {header}}}}
		offered := func(as Representation) bool { return as.Format != codec.Protobuf && as.View.Empty() }
		as, found := Negotiate(r, offered)
		asked := header == "" || strings.Contains(header, string(as.Format)) || strings.Contains(header, "*")
		if found && (!offered(as) || !slices.Contains(allFormats, as.Format) || !asked && !strings.ContainsAny(header, " \t")) {
			t.Errorf("Accept: %q gets %+v", header, as)
		}
		if format, err := parseBodyFormat(r, codec.JSON); (err == nil) != (format == codec.JSON) {
			t.Errorf("Content-Type: %q is %q (%v)", header, format, err)
		}
	})
}

// No selector hides terms from the limit.
func FuzzSelectorTerms(f *testing.F) {
	f.Add("a in (b,c),")
	f.Add("!a,")
	f.Add("a notin ((),")
	f.Fuzz(func(t *testing.T, term string) {
		query := url.Values{"labelSelector": {strings.Repeat(term, maxSelectorTerms) + "z"}}
		requirements, _ := parseSelector("labelSelector", query, func(text string) ([]labels.Requirement, error) {
			return labels.ParseToRequirements(text)
		})
		if len(requirements) > maxSelectorTerms {
			t.Errorf("%d terms have passed", len(requirements))
		}
	})
}

func FuzzIndentation(f *testing.F) {
	f.Add([]byte(`{"a":"[[[\"{{\\","b":[1,[2,{}]]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var compact bytes.Buffer
		if json.Compact(&compact, text) != nil || len(text) > 1000 {
			return
		}
		const depth = 5000
		deep := slices.Concat([]byte("["), compact.Bytes(), []byte(","), bytes.Repeat([]byte("["), depth), bytes.Repeat([]byte("]"), depth+1))
		if tooDeepToIndent(compact.Bytes()) || !tooDeepToIndent(deep) {
			t.Errorf("%s misleads the count", text)
		}
	})
}
