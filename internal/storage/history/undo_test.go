package history

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/client-go/rest"
)

func TestUndoWhileOthersWrite(t *testing.T) {
	revision := func(n int64, spec, status string) Revision {
		return Revision{Revision: n, Type: Modified, Object: fmt.Appendf(nil, `{"metadata":{"resourceVersion":"%d"},"spec":%q,"status":%q}`, n, spec, status)}
	}
	widgets := Resource{"example.test", "v1", apidiscoveryv2.APIResourceDiscovery{
		Resource: "widgets", Verbs: []string{"watch"}, Subresources: []apidiscoveryv2.APISubresourceDiscovery{{Subresource: "status"}},
	}}
	for want, meanwhile := range map[string]Revision{
		`"resourceVersion":"3"},"spec":"good"}`: revision(3, "bad", "failing"),
		"someone changed it meanwhile":          revision(3, "mended", ""),
	} {
		h := History{Revisions: []Revision{revision(1, "good", ""), revision(2, "bad", "")}}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodGet:
				w.Header().Set("Content-Type", MediaType)
				_ = json.NewEncoder(w).Encode(h)
			case len(h.Revisions) == 2:
				h.Revisions = append(h.Revisions, meanwhile)
				w.WriteHeader(http.StatusConflict)
			default:
				_, _ = io.Copy(w, r.Body)
			}
		}))
		t.Cleanup(server.Close)
		client, err := NewClient(&rest.Config{Host: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		undone, err := client.Undo(t.Context(), nil, Undo{Resource: widgets, Name: "w"})
		got := fmt.Sprint(err)
		if err == nil {
			got = string(undone.Change.Object)
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestATableSendsNoCommandsToTheTerminal(t *testing.T) {
	const erase = "\x1b[2J"
	object := json.RawMessage(`{"reason":"\u001b[2J","message":"\u009b2J"}`)
	var out strings.Builder
	table := Table{Printer: Printer{Zone: time.UTC}, Diffs: true}
	err := table.Print(&out, []Write{
		{ObjectType: "role", Revision: Revision{Type: Modified, Name: erase, User: erase, Object: object}, Fields: []string{erase}},
		{ObjectType: "event", Revision: Revision{Type: Added, Name: "e", Object: object}},
	})
	if text := out.String(); err != nil || strings.ContainsAny(text, "\x1b\u009b") || strings.Count(text, `\x1b[2J`) != 4 {
		t.Errorf("it printed (%v):\n%q", err, text)
	}
}
