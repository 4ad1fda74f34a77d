package hosting

import (
	"net/http"
	"strings"
	"testing"
)

// The module testcluster and examples/pytest test what the subresources do.
func TestOnlyAHostForTestsHasTheirControls(t *testing.T) {
	t.Parallel()
	for forTests, wants := range map[bool][]string{
		false: {"only a host that was started with --for-tests", "is not a keelson host", "", "is not a keelson host"},
		true:  {"", "", "only ttl can change", "does not allow this method"},
	} {
		h := startHost(t, func(o *Options) { o.ForTests = forTests })
		send := func(method, name, subresource, body string) string {
			r := h.request(method).SetHeader("Content-Type", "application/json").Body([]byte(body))
			if name != "" {
				r = r.Name(name).SubResource(strings.Fields(subresource)...)
			}
			if method == http.MethodPatch {
				r = r.SetHeader("Content-Type", "application/merge-patch+json")
			}
			if _, err := h.do(t.Context(), r, nil); err != nil {
				return err.Error()
			}
			return ""
		}
		plain := &Cluster{}
		plain.Name = "plain"
		h.must(h.Create(t.Context(), plain, nil))
		for i, got := range []string{
			send(http.MethodPost, "", "", `{"metadata":{"name":"flagged"},"spec":{"flags":["--allow-privileged"]}}`),
			send(http.MethodPost, "plain", "faults", `{"code":500}`),
			send(http.MethodPatch, "plain", "", `{"spec":{"kubernetesVersion":"1.37"}}`),
			send(http.MethodGet, "plain", "restart", ""),
		} {
			if want := wants[i]; !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("for tests %v, request %d: got %q, want %q", forTests, i, got, want)
			}
		}
	}
}
