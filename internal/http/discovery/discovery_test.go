package discovery

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/controlplane/ruletest"
	"github.com/keelson/keelson/internal/request"
)

const aggregatedJSON = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

type fixedSource struct{ directory *Directory }

func (s *fixedSource) Directory() *Directory { return s.directory }

func (*fixedSource) Group(string) *Group { return nil }

// newIndex lists the core group, apps, and a group whose extension server has not answered.
func newIndex(t *testing.T) (*Index, *fixedSource) {
	reg := ruletest.Registry(t, time.Now)
	stale := &Group{Name: "a.test", Versions: []Listing{{GroupVersion: schema.GroupVersion{Group: "a.test", Version: "v1"}}}}
	groups := []*Group{localGroup(reg.Group("")), localGroup(reg.Group("apps")), stale}
	source := &fixedSource{&Directory{Groups: groups, Legacy: groups}}
	return New(reg, source, "127.0.0.1:6443"), source
}

func serve(t *testing.T, index *Index, r *http.Request) *httptest.ResponseRecorder {
	parsed, err := request.Parse(r)
	if err != nil {
		t.Fatal(err)
	}
	w := httptest.NewRecorder()
	err = index.Handler(func(http.ResponseWriter, *request.Request) error { return errors.New("passed on") })(w, parsed)
	var refusal apierrors.APIStatus
	if errors.As(err, &refusal) {
		_, _ = fmt.Fprint(w, "refused with ", refusal.Status().Code)
	} else if err != nil {
		_, _ = fmt.Fprint(w, err)
	}
	return w
}

func TestDocuments(t *testing.T) {
	index, _ := newIndex(t)
	for _, c := range []struct{ name, method, path, accept, want string }{
		{name: "the core root has the server's address", path: "/api", want: `"serverAddress":"127.0.0.1:6443"`},
		{name: "the named root leaves out the core group", path: "/apis", want: `"groups":[{"name":"apps"`},
		{name: "a group has a preferred version", path: "/apis/apps/", want: `"preferredVersion":{"groupVersion":"apps/v1","version":"v1"}`},
		{name: "the core list has no apiVersion", path: "/api/v1", want: `{"kind":"APIResourceList","groupVersion":"v1"`},
		{name: "a named list has one", path: "/apis/apps/v1", want: `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"apps/v1"`},
		{name: "a stored resource has a hash", path: "/apis/apps/v1", want: `"storageVersionHash":"8aSe+NMegvE="`},
		{name: "a subresource names a foreign kind", path: "/apis/apps/v1", want: `"group":"autoscaling","version":"v1","kind":"Scale"`},
		{name: "the aggregated form has resources", path: "/apis", accept: aggregatedJSON, want: `"resource":"deployments"`},
		{name: "a silent extension server is stale", path: "/apis", accept: aggregatedJSON, want: `{"version":"v1","freshness":"Stale"}`},
		{name: "a built-in group has no other versions", path: "/apis/apps/v9", want: "refused with 404"},
		{name: "documents are read-only", method: http.MethodPost, path: "/apis/apps/v1", want: "refused with 405"},
		{name: "the media type is a known one", path: "/apis", accept: "text/html", want: "refused with 406"},
		{name: "an unknown group is passed on", path: "/apis/b.test", want: "passed on"},
		{name: "a resource is passed on", path: "/api/v1/pods", want: "passed on"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := httptest.NewRequest(cmp.Or(c.method, http.MethodGet), c.path, nil)
			r.Header.Set("Accept", cmp.Or(c.accept, "application/json"))
			if got := serve(t, index, r).Body.String(); !strings.Contains(got, c.want) {
				t.Errorf("got %.300s, want %s in it", got, c.want)
			}
		})
	}
}

func TestETagHoldsUntilTheDirectoryChanges(t *testing.T) {
	index, source := newIndex(t)
	r := httptest.NewRequest(http.MethodGet, "/apis", nil)
	r.Header.Set("Accept", aggregatedJSON)
	r.Header["If-None-Match"] = serve(t, index, r).Header()["Etag"]
	if code := serve(t, index, r).Code; code != http.StatusNotModified {
		t.Errorf("before the change: got %d, want 304", code)
	}
	source.directory = &Directory{Groups: source.directory.Groups[:2]}
	if w := serve(t, index, r); w.Code != http.StatusOK || strings.Contains(w.Body.String(), "a.test") {
		t.Errorf("after the change: got %d, want 200 without the removed group", w.Code)
	}
}
