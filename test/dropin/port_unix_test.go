//go:build unix

package dropin

import (
	"net/http"
	"strings"
	"testing"

	"github.com/keelson/keelson/test/harness"
)

// flag: permit-port-sharing
func TestPortSharing(t *testing.T) {
	t.Parallel()
	first := harness.Start(t, "--permit-port-sharing")
	port := "--secure-port=" + first.URL[strings.LastIndexByte(first.URL, ':')+1:]
	expectRefusal(t, "is in use", port)
	second := harness.Start(t, "--permit_port_sharing", port)
	harness.Must(t, first.Stop())
	as(t, second, "admin").expect(http.MethodGet, "/readyz", "", http.StatusOK, "ok")
}
