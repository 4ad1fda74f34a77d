package keelson_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson"
)

func start(t *testing.T, options keelson.Options) *keelson.Server {
	t.Helper()
	s, err := keelson.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// send returns the status and body of a request, which is a POST if it has a body.
// It is the administrator's, unless it has a token.
func send(t *testing.T, s *keelson.Server, token, path, body string) (int, string) {
	t.Helper()
	connection, method := s.Config(), http.MethodGet
	if token != "" {
		connection = rest.AnonymousClientConfig(connection)
		connection.BearerToken = token
	}
	if body != "" {
		method = http.MethodPost
	}
	httpClient, err := rest.HTTPClientFor(connection)
	if err != nil {
		t.Fatal(err)
	}
	request, err := http.NewRequestWithContext(t.Context(), method, s.URL()+path, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(text)
}

func TestAddr(t *testing.T) {
	for _, addr := range []string{":0", "localhost:0", "127.0.0.1:0"} {
		s := start(t, keelson.Options{Addr: addr})
		if code, _ := send(t, s, "", "/readyz", ""); code != http.StatusOK || !strings.HasPrefix(s.URL(), "https://127.0.0.1:") {
			t.Errorf("%s: %s answers %d", addr, s.URL(), code)
		}
	}
	for _, addr := range []string{"localhost", "example.test:0", ":port"} {
		if _, err := keelson.Start(t.Context(), keelson.Options{Addr: addr}); err == nil || !strings.Contains(err.Error(), "Options.Addr") {
			t.Errorf("%s: %v", addr, err)
		}
	}
}

func TestADeadListenerStopsTheServer(t *testing.T) {
	listener, dir := listen(t), t.TempDir()
	s := start(t, keelson.Options{Listener: listener, DataDir: dir})
	if code, _ := send(t, s, "", "/readyz", ""); code != http.StatusOK || s.URL() != "https://"+listener.Addr().String() || s.Err() != nil {
		t.Fatalf("%s answers %d, and its error is %v", s.URL(), code, s.Err())
	}
	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	<-s.Done()
	if !errors.Is(s.Err(), net.ErrClosed) || !errors.Is(s.Close(), net.ErrClosed) {
		t.Errorf("the error is %v", s.Err())
	}
	start(t, keelson.Options{DataDir: dir}) // which needs the directory's lock
}

func TestACleanStopHasNoError(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	s, err := keelson.Start(ctx, keelson.Options{})
	stop()
	if err != nil {
		t.Fatal(err)
	}
	<-s.Done()
	if s.Err() != nil {
		t.Error(s.Err())
	}
}

func TestAFailedStartClosesTheListener(t *testing.T) {
	for _, options := range []keelson.Options{{Addr: ":0"}, {Flags: []string{"--nonsense"}}, {Flags: []string{"--authorization-mode=Nonsense"}}} {
		options.Listener = listen(t)
		if _, err := keelson.Start(t.Context(), options); err == nil || !errors.Is(options.Listener.Close(), net.ErrClosed) {
			t.Errorf("%+v: the error is %v, or the listener was open", options, err)
		}
	}
}

func TestAuthenticateAndAuthorize(t *testing.T) {
	s := start(t, keelson.Options{
		Authenticate: func(r *http.Request) (user.Info, error) {
			switch r.Header.Get("Authorization") {
			case "Bearer ada":
				return &user.DefaultInfo{Name: "ada"}, nil
			case "Bearer revoked":
				return &user.DefaultInfo{Name: "ada"}, errors.New("revoked")
			}
			return nil, nil
		},
		Authorize: func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
			switch {
			case a.GetResource() == "configmaps":
				return authorizer.DecisionAllow, "", nil
			case a.GetPath() == "/version":
				return authorizer.DecisionDeny, "not today", nil
			}
			return authorizer.DecisionNoOpinion, "", nil
		},
	})
	const reviews = "/apis/authentication.k8s.io/v1/tokenreviews"
	for name, c := range map[string]struct {
		token, path, body string
		code              int
		has               string
	}{
		"the hook allows":               {"ada", "/api/v1/configmaps", "", 200, "ConfigMapList"},
		"the hook denies what RBAC has": {"ada", "/version", "", 403, "not today"},
		"RBAC allows the authenticated": {"ada", "/api", "", 200, "APIVersions"},
		"nobody allows":                 {"ada", "/api/v1/secrets", "", 403, `User \"ada\"`},
		"the hook refuses":              {"revoked", "/api", "", 401, ""},
		"nobody knows the token":        {"other", "/api", "", 401, ""},
		"the administrator is as ever":  {"", "/version", "", 200, "gitVersion"},
		"a token is reviewed":           {"", reviews, `{"spec":{"token":"ada"}}`, 201, `"username":"ada"`},
		"but only for the API itself":   {"", reviews, `{"spec":{"token":"ada","audiences":["vault"]}}`, 201, "invalid bearer token"},
	} {
		if code, body := send(t, s, c.token, c.path, c.body); code != c.code || !strings.Contains(body, c.has) {
			t.Errorf("%s: %d %s", name, code, body)
		}
	}
}
