package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1beta1 "k8s.io/api/authorization/v1beta1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/test/harness"
)

func TestAnUpgradedConnectionOutlivesTheDeadlineAndHoldsNoSeat(t *testing.T) {
	t.Parallel()
	e := startExtension(t, clusterIP+":443", func(mux *http.ServeMux) {
		mux.HandleFunc(gadgets+"/a/silent", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		mux.HandleFunc(gadgets+"/a/console", func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			_, _ = io.Copy(conn, conn)
		})
	})
	config := e.Config("admin")
	config.NextProtos = []string{"http/1.1"}
	client, err := rest.HTTPClientFor(config)
	harness.Must(t, err)
	upgrade := func(subresource string, want int) (io.ReadCloser, error) {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, e.URL+gadgets+"/a/"+subresource+"?timeout=2s", nil)
		harness.Must(t, err)
		r.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
		response, err := client.Do(r) //nolint:bodyclose // by the cleanup
		if err != nil {
			return nil, err
		}
		t.Cleanup(func() { _ = response.Body.Close() })
		if response.StatusCode != want {
			return nil, fmt.Errorf("%s gave %s, want %d", subresource, response.Status, want)
		}
		return response.Body, nil
	}
	var console io.ReadCloser
	harness.Eventually(t, func() (err error) {
		console, err = upgrade("console", http.StatusSwitchingProtocols)
		return err
	})
	// An upgrade that is never answered does time out. After two, the first one's deadline and grace are over.
	for range 2 {
		harness.Eventually(t, func() error {
			_, err := upgrade("silent", http.StatusGatewayTimeout)
			return err
		})
	}
	fmt.Fprint(console.(io.Writer), "ping")
	expectRead(t, console, []byte("ping"))
	_, dump := exchange(t, e.Server, http.MethodGet, flowDumps+"dump_requests?includeRequestDetails=1", nil)
	if !bytes.Contains(dump, []byte("dump_requests")) || bytes.Contains(dump, []byte("console")) {
		t.Errorf("the requests that hold seats are:\n%s", dump)
	}
}

// asUser sets each request's token itself, so that several users share a transport and its connection.
func asUser(t *testing.T, client *http.Client, token, method, url string, body io.Reader) (int, error) {
	r, err := http.NewRequestWithContext(t.Context(), method, url, body)
	if err != nil {
		return 0, err
	}
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := client.Do(r)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func TestQueuedWritesLeaveRoomOnTheirConnection(t *testing.T) {
	t.Parallel()
	s := harness.Start(t, "--max-requests-inflight=1", "--max-mutating-requests-inflight=1", "--authorization-mode=AlwaysAllow", "--request-timeout=1h")
	flood(t, s, 320) // alice takes every seat
	client := s.Client(t, "")
	_, err := asUser(t, client, "admin", http.MethodGet, s.URL+"/api", nil)
	harness.Must(t, err)
	// Together they are several times the window that a connection has by default.
	const writes = 40
	large := strings.Repeat(" ", 400<<10)
	for range writes {
		go func() {
			_, _ = asUser(t, client, "bob", http.MethodPost, s.URL+configMapsPath, strings.NewReader(large))
		}()
	}
	harness.Eventually(t, func() error {
		_, dump := exchange(t, s, http.MethodGet, flowDumps+"dump_requests", nil)
		if queued := bytes.Count(dump, []byte(" bob,")); queued < writes/2 {
			return fmt.Errorf("%d writes are queued", queued)
		}
		return nil
	})
	small := strings.NewReader(`{"metadata":{"name":"small"}}` + large)
	if code, err := asUser(t, &http.Client{Transport: client.Transport, Timeout: time.Minute}, "admin", http.MethodPost, s.URL+configMapsPath, small); code != http.StatusCreated {
		t.Errorf("a write behind the queued ones got %d, %v", code, err)
	}

}

func TestSimultaneousRequestsShareTheirReviews(t *testing.T) {
	t.Parallel()
	const requests = 20
	var tokenReviews, accessReviews atomic.Int32
	arrived := make(chan struct{})
	s := harness.Start(t, "--authorization-mode=Webhook",
		"--authentication-token-webhook-config-file="+startReviewHook(t, func(review *authenticationv1.TokenReview) int {
			tokenReviews.Add(1)
			<-arrived
			review.Status = authenticationv1.TokenReviewStatus{Authenticated: true, User: authenticationv1.UserInfo{Username: "carol"}}
			return http.StatusOK
		}),
		"--authorization-webhook-config-file="+startReviewHook(t, func(review *authorizationv1beta1.SubjectAccessReview) int {
			accessReviews.Add(1)
			time.Sleep(100 * time.Millisecond)
			review.Status.Allowed = true
			return http.StatusOK
		}))
	carol := caller{s.Client(t, "new-token"), s.URL}
	var callers sync.WaitGroup
	for range requests {
		callers.Go(func() {
			if err := carol.shows(configMapsPath, http.StatusOK); err != nil {
				t.Error(err)
			}
		})
	}
	awaitAnswer(t, s, "/metrics", fmt.Sprintf(`apiserver_current_inflight_requests{request_kind="readOnly"} %d`, requests+1))
	close(arrived)
	callers.Wait()
	if tokenReviews.Load() != 1 || accessReviews.Load() != 1 {
		t.Errorf("there were %d TokenReviews and %d SubjectAccessReviews, want one each", tokenReviews.Load(), accessReviews.Load())
	}
	awaitAnswer(t, s, "/metrics", `apiserver_authorization_webhook_evaluations_total{name="default",result="success"} 1`)
}

func TestATokenWaitsForItsIssuersFirstAnswer(t *testing.T) {
	t.Parallel()
	issuer, answer := startOpenIDIssuer(t), make(chan struct{})
	slow := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-answer:
			issuer.Config.Handler.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(slow.Close)
	s := harness.Start(t, "--oidc-issuer-url="+slow.URL, "--oidc-client-id=app", "--oidc-signing-algs=ES256",
		"--oidc-ca-file="+harness.File(t, "ca.crt", authorityOf(slow)))
	// Nothing else waits.
	harness.Must(t, caller{s.Client(t, ""), s.URL}.shows("/readyz", http.StatusOK))
	harness.Must(t, caller{s.Client(t, issuer.token(t, "iss", "https://other.test")), s.URL}.shows("/api", http.StatusUnauthorized))

	carol, outcome := caller{s.Client(t, issuer.token(t, "iss", slow.URL)), s.URL}, make(chan error, 1)
	go func() { outcome <- carol.shows("/api", http.StatusOK) }()
	time.Sleep(300 * time.Millisecond)
	close(answer)
	harness.Must(t, <-outcome)
	awaitAnswer(t, s, "/metrics", `apiserver_authentication_jwt_authenticator_latency_seconds_count{jwt_issuer_hash="sha256:`)
}
