package audit_test

import (
	"bytes"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keelson/keelson/internal/auth/audit"
)

// refuseUntil has the webhook refuse every batch for a while, and returns the count of the events that it takes afterwards.
func refuseUntil(a *audit.Auditor, code int, end time.Time) *atomic.Int64 {
	arrived := &atomic.Int64{}
	a.SetTransport(roundTripper(func(r *http.Request) (*http.Response, error) {
		if time.Now().Before(end) {
			return &http.Response{StatusCode: code, Body: http.NoBody}, nil
		}
		body, err := io.ReadAll(r.Body)
		arrived.Add(int64(bytes.Count(body, []byte(`"requestObject"`))))
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, err
	}))
	return arrived
}

func TestAnOutageOfTheWebhookLosesNothing(t *testing.T) {
	for _, code := range []int{http.StatusNotFound, http.StatusUnauthorized, http.StatusServiceUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			a := newAuditor(t, webhookFlag(t), "--audit-webhook-batch-buffer-size=100", "--audit-webhook-batch-max-size=20")
			arrived := refuseUntil(a, code, time.Now().Add(time.Minute))
			for range 1000 {
				a.Offer(eventWithBody(1))
				time.Sleep(100 * time.Millisecond)
			}
			time.Sleep(time.Hour)
			if arrived.Load() != 1000 {
				t.Errorf("after a minute of %d, %d of 1000 events arrived", code, arrived.Load())
			}
		})
	}
}

func TestBatchesThatWaitAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAuditor(t, webhookFlag(t), "--audit-webhook-batch-buffer-size=10", "--audit-webhook-batch-max-size=1", "--audit-webhook-batch-throttle-enable=false")
		arrived := refuseUntil(a, http.StatusServiceUnavailable, time.Now().Add(time.Second))
		for range 5000 {
			a.Offer(eventWithBody(1))
			synctest.Wait()
		}
		time.Sleep(time.Hour)
		if got := arrived.Load(); got < 4000 || got > 4096+11 {
			t.Errorf("%d events were held, want what fits in 64 MiB at 16 KiB each, and in the buffer", got)
		}
	})
}
