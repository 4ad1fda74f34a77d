package differential

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/keelson/keelson/test/harness"
)

type object = map[string]any

type server struct {
	ctx    context.Context
	url    string
	client *http.Client
}

func connect(t *testing.T, s *harness.Server) *server {
	return &server{t.Context(), s.URL, s.Client(t, "admin")}
}

func (s *server) send(method, path, contentType, body string) (code int, reply []byte, err error) {
	request, err := http.NewRequestWithContext(s.ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := s.client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

// An outcome is what the two servers must agree on.
type outcome struct {
	Code int
	// Causes has the reason of a refusal, and the type and field of each cause.
	Causes []string
	// Object is the object after a write that succeeded, masked.
	Object object
}

type answer struct {
	outcome
	// message explains a refusal, and is not compared.
	message string
}

// lines spells an answer with one value to a line, for a readable difference.
func (a answer) lines() []string {
	lines := append([]string{fmt.Sprint(a.Code, " ", a.message)}, a.Causes...)
	var add func(path string, value any)
	add = func(path string, value any) {
		members, _ := value.(object)
		items, _ := value.([]any)
		for _, name := range slices.Sorted(maps.Keys(members)) {
			add(path+"."+name, members[name])
		}
		for i, item := range items {
			add(fmt.Sprintf("%s[%d]", path, i), item)
		}
		if len(members)+len(items) == 0 {
			lines = append(lines, path+": "+toJSON(value))
		}
	}
	if a.Object != nil {
		add("", a.Object)
	}
	return lines
}

// A session is one sequence's exchange with one server. It replaces each value that the server chose by a label, which
// names the step at which the value first appeared: so equal answers also mean that the resourceVersion and the times
// moved at the same steps. A label in a request becomes this server's value again.
type session struct {
	server         *server
	kind           *kind
	labels, values map[string]string
}

func newSession(s *server, k *kind) *session {
	return &session{server: s, kind: k, labels: map[string]string{}, values: map[string]string{}}
}

// chosenValue matches what a server chooses, as a whole JSON value after its key. The corpus has its own times before 2020.
var chosenValue = regexp.MustCompile(`("resourceVersion":)"\d+"|("(?:nodePort|healthCheckNodePort)":)3\d{4}\b|` +
	`"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"|"20[2-9]\d-\d\d-\d\dT\d\d:\d\d:\d\dZ"|"127\.7[79]\.\d+\.\d+"`)

var label = regexp.MustCompile(`"<\w+-\d+>"`)

func (s *session) mask(step int, text string) string {
	return chosenValue.ReplaceAllStringFunc(text, func(match string) string {
		parts := chosenValue.FindStringSubmatch(match)
		key := parts[1] + parts[2]
		value := match[len(key):]
		sort := "uid"
		switch {
		case parts[1] != "":
			sort = "rv"
		case parts[2] != "":
			sort = "port"
		case strings.HasSuffix(value, `Z"`):
			sort = "time"
		case strings.HasPrefix(value, `"127.`):
			sort = "ip"
		}
		if s.labels[value] == "" {
			name := fmt.Sprintf(`"<%s-%d>"`, sort, step)
			// A step may span two seconds, but its other values are each their own.
			for sort != "time" && s.values[name] != "" {
				name = name[:2] + "x" + name[2:]
			}
			s.labels[value] = name
			if s.values[name] == "" {
				s.values[name] = value
			}
		}
		return key + s.labels[value]
	})
}

func (s *session) play(step int, w write) (answer, error) {
	body := label.ReplaceAllStringFunc(w.body, func(name string) string { return s.values[name] })
	code, text, err := s.server.send(w.method, w.path, w.contentType(), body)
	a := answer{outcome: outcome{Code: code}}
	if err != nil {
		return a, err
	}
	if code >= http.StatusBadRequest {
		return a, a.readRefusal(text)
	}
	if w.readBack != "" {
		if _, text, err = s.server.send(http.MethodGet, w.readBack, "", ""); err != nil {
			return a, err
		}
	}
	// Encoding anew gives both servers' keys one order, and so their labels.
	var content object
	if err := utiljson.Unmarshal(text, &content); err != nil {
		return a, err
	}
	if s.kind.hasController {
		dropStatus(content)
	}
	return a, utiljson.Unmarshal([]byte(s.mask(step, toJSON(content))), &a.Object)
}

func (a *answer) readRefusal(text []byte) error {
	var status metav1.Status
	if err := json.Unmarshal(text, &status); err != nil {
		return fmt.Errorf("%w in %q", err, text)
	}
	a.message, a.Causes = status.Message, []string{string(status.Reason)}
	if status.Details != nil {
		for _, cause := range status.Details.Causes {
			a.Causes = append(a.Causes, fmt.Sprint(cause.Type, " ", cause.Field))
		}
	}
	slices.Sort(a.Causes)
	a.Causes = slices.Compact(a.Causes)
	return nil
}

// dropStatus removes what a controller inside the server writes, at a moment of its own.
func dropStatus(content object) {
	delete(content, "status")
	metadata, _ := content["metadata"].(object)
	delete(metadata, "resourceVersion")
	entries, _ := metadata["managedFields"].([]any)
	metadata["managedFields"] = append([]any{}, slices.DeleteFunc(entries, func(entry any) bool { return entry.(object)["subresource"] == "status" })...)
}

func toJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	return strings.TrimSpace(text.String())
}
