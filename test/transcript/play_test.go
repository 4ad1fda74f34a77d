package transcript

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/test/harness"
)

// A player sends a transcript's steps to one server.
type player struct {
	t         *testing.T
	server    *harness.Server
	client    *http.Client
	recording bool
	saved     map[string]string
	masker    masker
}

func newPlayer(t *testing.T, server *harness.Server) *player {
	return &player{t: t, server: server, client: server.Client(t, ""), saved: map[string]string{}}
}

// play returns the text of the server's answer to a step.
func (p *player) play(s step) string {
	var response *http.Response
	var body []byte
	harness.Eventually(p.t, func() error {
		response, body = p.send(s)
		return s.awaited(response, body)
	})
	return p.answer(s, response, body)
}

// awaited returns an error if the step is to be repeated.
func (s step) awaited(response *http.Response, body []byte) error {
	text := fmt.Sprint(response.StatusCode, " ", string(body))
	if !strings.Contains(text, s.until) || strings.Contains(text, "storage is (re)initializing") {
		return fmt.Errorf("line %d: the answer is %.300s", s.line, text)
	}
	return nil
}

// answer saves what the step asks for, and returns the response's text.
func (p *player) answer(s step, response *http.Response, body []byte) string {
	if p.recording && s.method != http.MethodGet {
		time.Sleep(100 * time.Millisecond) // for kube-apiserver's informers, which keelson does not have
	}
	documents := parseDocuments(body)
	for name, path := range s.saves {
		if len(documents) > 0 {
			p.saved[name] = fmt.Sprint(pick(documents[0], strings.Split(path, ".")))
		}
	}
	return p.masker.describe(s, response, body, documents)
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

func (p *player) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(name string) string { return cmp.Or(p.saved[name[2:len(name)-1]], name) })
}

func (p *player) send(s step) (*http.Response, []byte) {
	body, verbatim := strings.CutPrefix(strings.TrimSuffix(p.expand(s.body), "\n"), "raw ")
	if !verbatim && body != "" {
		converted, err := yaml.YAMLToJSON([]byte(body))
		if err != nil {
			p.t.Fatalf("line %d: %v", s.line, err)
		}
		body = string(converted)
	}
	request, err := http.NewRequestWithContext(p.t.Context(), s.method, p.server.URL+p.expand(s.path), strings.NewReader(body))
	harness.Must(p.t, err)
	request.Header = http.Header{"User-Agent": {"transcript"}, "Content-Type": {"application/json"}}
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+p.expand(s.token))
	}
	for name, values := range s.header {
		request.Header.Del(name)
		for _, value := range values {
			request.Header.Add(name, p.expand(value))
		}
	}
	response, err := p.client.Do(request)
	harness.Must(p.t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	harness.Must(p.t, err)
	return response, reply
}
