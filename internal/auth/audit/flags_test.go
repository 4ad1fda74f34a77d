package audit_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/keelson/keelson/internal/auth/audit"
	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/level"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, dir, name, content string) string {
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// webhookFlag names a webhook that is never dialled: each test puts something in its place.
func webhookFlag(t *testing.T) string {
	return "--audit-webhook-config-file=" + writeFile(t, t.TempDir(), "kubeconfig", `current-context: a
clusters: [{name: a, cluster: {server: "http://audit.invalid"}}]
users: [{name: a, user: {}}]
contexts: [{name: a, context: {cluster: a, user: a}}]`)
}

func newAuditor(t *testing.T, args ...string) *audit.Auditor {
	t.Helper()
	cfg := config.APIServerDefaults()
	must(t, flags.Parse(&cfg, args))
	cfg.Audit.PolicyFile = writeFile(t, t.TempDir(), "policy", "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: Request}]")
	a, err := audit.New(cfg.Audit, level.Level{}, nil, slog.New(slog.DiscardHandler), nil, time.Now)
	must(t, err)
	t.Cleanup(func() { must(t, a.Close()) })
	return a
}

func eventWithBody(size int) auditv1.Event {
	body := []byte(`"` + strings.Repeat("x", size) + `"`)
	return auditv1.Event{RequestObject: &runtime.Unknown{Raw: body, ContentType: runtime.ContentTypeJSON}}
}

// flag: audit-log-mode audit-log-batch-buffer-size audit-log-batch-max-size audit-log-batch-max-wait
// flag: audit-log-batch-throttle-enable audit-log-batch-throttle-qps audit-log-batch-throttle-burst
// flag: audit-log-truncate-enabled audit-log-truncate-max-event-size audit-log-truncate-max-batch-size
// flag: audit-webhook-mode audit-webhook-batch-buffer-size audit-webhook-batch-max-size audit-webhook-batch-max-wait
// flag: audit-webhook-batch-throttle-enable audit-webhook-batch-throttle-qps audit-webhook-batch-throttle-burst
// flag: audit-webhook-truncate-enabled audit-webhook-truncate-max-event-size audit-webhook-truncate-max-batch-size
func TestDeliveryFlags(t *testing.T) {
	const (
		singly   = "mode=batch batch-max-size=1 "
		together = "mode=batch batch-max-size=9 batch-max-wait=7s "
		rates    = " batch-throttle-qps=0.25 batch-throttle-burst=2"
		sizes    = " truncate-max-event-size=1500 truncate-max-batch-size=3000"
	)
	// Five events are offered in turn, and the sink takes a second over each batch. A batch is written
	// as the time at which it was sent, and a letter for each event: B with its body, T truncated.
	for _, c := range []struct {
		flags   string
		failure error
		want    string
		// overlapping is what the webhook does, if that differs: its batches do not wait for each other.
		overlapping string
	}{
		{"mode=blocking", nil, "0s:B 1s:B 2s:B 3s:B 4s:B, 5 served by 5s", ""},
		{"mode=blocking", errors.New("down"), "0s:B 1s:B 2s:B 3s:B 4s:B, 5 served by 5s", ""},
		{"mode=blocking-strict", errors.New("down"), "0s:B 1s:B 2s:B 3s:B 4s:B, 0 served by 5s", ""},
		{singly, nil, "0s:B 1s:B 2s:B 3s:B 4s:B, 5 served by 0s", "0s:B 0s:B 0s:B 0s:B 0s:B, 5 served by 0s"},
		{singly + "batch-buffer-size=2 batch-throttle-enable batch-throttle-qps=1 batch-throttle-burst=1", nil,
			"0s:B 1s:B 2s:B, 5 served by 0s", "0s:B 1s:B 2s:B 3s:B, 5 served by 0s"},
		{together, nil, "7s:BBBBB, 5 served by 0s", ""},
		{together + "batch-max-size=2", nil, "0s:BB 1s:BB 9s:B, 5 served by 0s", "0s:BB 0s:BB 7s:B, 5 served by 0s"},
		{singly + "batch-throttle-enable" + rates, nil, "0s:B 1s:B 4s:B 8s:B 12s:B, 5 served by 0s", "0s:B 0s:B 4s:B 8s:B 12s:B, 5 served by 0s"},
		{singly + "batch-throttle-enable=false" + rates, nil, "0s:B 1s:B 2s:B 3s:B 4s:B, 5 served by 0s", "0s:B 0s:B 0s:B 0s:B 0s:B, 5 served by 0s"},
		{together + "truncate-enabled truncate-max-event-size=500", nil, "7s:TTTTT, 5 served by 0s", ""},
		{together + "truncate-enabled" + sizes, nil, "0s:BB 1s:BB 9s:B, 5 served by 0s", "0s:BB 0s:BB 7s:B, 5 served by 0s"},
		{together + "truncate-max-event-size=500 truncate-max-batch-size=3000", nil, "7s:BBBBB, 5 served by 0s", ""},
	} {
		for prefix, destination := range map[string]string{"--audit-log-": "--audit-log-path=-", "--audit-webhook-": webhookFlag(t)} {
			args, want := []string{destination}, c.want
			if prefix == "--audit-webhook-" {
				want = cmp.Or(c.overlapping, want)
			}
			for flag := range strings.FieldsSeq(c.flags) {
				args = append(args, prefix+flag)
			}
			synctest.Test(t, func(t *testing.T) {
				if got := deliverFive(newAuditor(t, args...), c.failure); got != want {
					t.Errorf("%v gave %q, want %q", args[1:], got, want)
				}
			})
		}
	}
}

func deliverFive(a *audit.Auditor, failure error) string {
	start, sent := time.Now(), make(chan string, 5)
	a.Intercept(func(batch []json.RawMessage) error {
		text := time.Since(start).Round(time.Millisecond).String() + ":"
		for _, event := range batch {
			if bytes.Contains(event, []byte("requestObject")) {
				text += "B"
			}
			if bytes.Contains(event, []byte("audit.k8s.io/truncated")) {
				text += "T"
			}
		}
		sent <- text
		time.Sleep(time.Second)
		return failure
	})
	served := 0
	for range 5 {
		if a.Offer(eventWithBody(1000)) {
			served++
		}
		synctest.Wait()
	}
	waited := time.Since(start)
	time.Sleep(time.Hour)
	var batches []string
	for len(sent) > 0 {
		batches = append(batches, <-sent)
	}
	return fmt.Sprintf("%s, %d served by %s", strings.Join(batches, " "), served, waited)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// flag: audit-webhook-initial-backoff audit-webhook-batch-initial-backoff audit-webhook-version
func TestWebhookIsTriedAgain(t *testing.T) {
	for _, c := range []struct {
		flag string
		code int
		want string
	}{
		{"--audit-webhook-initial-backoff=8s", http.StatusBadGateway, "[0s 8s 20s 38s 1m5s]"},
		{"--audit-webhook-batch-initial-backoff=16s", http.StatusTooManyRequests, "[0s 16s 40s 1m16s 2m10s]"},
		{"--audit-webhook-initial-backoff=8s", http.StatusNotFound, "[0s 8s 20s 38s 1m5s]"},
		{"--audit-webhook-version=audit.k8s.io/v1", http.StatusOK, "[0s]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			a, start := newAuditor(t, webhookFlag(t), "--audit-webhook-mode=blocking", c.flag), time.Now()
			var tries []time.Duration
			a.SetTransport(roundTripper(func(r *http.Request) (*http.Response, error) {
				tries = append(tries, time.Since(start))
				body, err := io.ReadAll(r.Body)
				if !bytes.Contains(body, []byte(`"apiVersion":"audit.k8s.io/v1"`)) {
					t.Errorf("the webhook got %s", body)
				}
				return &http.Response{StatusCode: c.code, Body: http.NoBody}, err
			}))
			a.Offer(eventWithBody(1))
			if got := fmt.Sprint(tries); got != c.want {
				t.Errorf("with %s and the answer %d, the tries were at %s, want %s", c.flag, c.code, got, c.want)
			}
		})
	}
}

// flag: audit-log-maxsize audit-log-maxage audit-log-maxbackup audit-log-compress
func TestRotationFlags(t *testing.T) {
	const old = "audit-2001-01-01T00-00-00.000.log"
	recent := regexp.MustCompile(`-20[2-9]\d-[-T\d]+\.\d+`)
	// The folder begins with an old rotated log. Then come three events, of which no two fit in a megabyte.
	for args, want := range map[string]string{
		"":                      old + " audit.log",
		"maxsize=1":             old + " audit-NOW.log audit-NOW.log audit.log",
		"maxsize=1 maxage=30":   "audit-NOW.log audit-NOW.log audit.log",
		"maxsize=1 maxbackup=1": "audit-NOW.log audit.log",
		"maxsize=1 compress":    old + ".gz audit-NOW.log.gz audit-NOW.log.gz audit.log",
	} {
		dir := t.TempDir()
		writeFile(t, dir, old, "{}\n")
		all := []string{"--audit-log-path=" + filepath.Join(dir, "audit.log")}
		for flag := range strings.FieldsSeq(args) {
			all = append(all, "--audit-log-"+flag)
		}
		a := newAuditor(t, all...)
		for range 3 {
			a.Offer(eventWithBody(600 << 10))
			time.Sleep(2 * time.Millisecond) // a rotated log is named after its millisecond
		}
		// Old logs are removed and compressed in the background.
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			got := recent.ReplaceAllString(namesIn(t, dir), "-NOW")
			if got == want {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("%q left %s, want %s", args, got, want)
			}
		}
	}
}

func namesIn(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}
