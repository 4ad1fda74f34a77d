package health

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/request"
)

func TestRoutes(t *testing.T) {
	good, bad := Check{"good", func() error { return nil }}, Check{"bad", func() error { return errors.New("the disk is full") }}
	routes := Routes(Checks{Livez: []Check{good}, Readyz: []Check{good, bad}}, metrics.New())
	for name, c := range map[string]struct {
		url, group string
		code       int
		want       string
	}{
		"all is well":                    {"/livez", "", 200, "ok"},
		"verbose lists the checks":       {"/livez?verbose", "", 200, "[+]good ok\nlivez check passed\n"},
		"a stranger gets no reason":      {"/readyz", "", 500, "[+]good ok\n[-]bad failed: reason withheld\nreadyz check failed\n"},
		"an administrator does":          {"/readyz", user.SystemPrivilegedGroup, 500, "[+]good ok\n[-]bad failed: the disk is full\nreadyz check failed\n"},
		"a check can be left out":        {"/readyz?exclude=bad", "", 200, "ok"},
		"an unknown one is quoted":       {"/livez?verbose&exclude=%0Ax", "", 200, "[+]good ok\nwarn: some health checks cannot be excluded: no matches for \"\\nx\"\nlivez check passed\n"},
		"a check has a route of its own": {"/readyz/bad", "", 500, "internal server error: the disk is full\n"},
	} {
		r, err := request.Parse(httptest.NewRequest(http.MethodGet, c.url, nil))
		if err != nil {
			t.Fatal(err)
		}
		r.User = &user.DefaultInfo{Groups: []string{c.group}}
		got := httptest.NewRecorder()
		if err := routes[r.URL.Path](got, r); err != nil || got.Code != c.code || got.Body.String() != c.want {
			t.Errorf("%s: %d %q, %v", name, got.Code, got.Body, err)
		}
	}
}
