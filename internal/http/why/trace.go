package why

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/http/rest"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// TraceMediaType is what a dry run accepts to be answered with a Trace, under the status code that it would have had.
// The request is the write itself, so it is authorized, limited and audited as one.
const TraceMediaType = "application/vnd.keelson.trace.v1+json"

// A Trace is a write's way through the server.
type Trace struct {
	Allowed bool `json:"allowed"`
	Code    int  `json:"code,omitempty"`
	// Message is what the client of a refused write is told.
	Message  string        `json:"message,omitempty"`
	Took     time.Duration `json:"nanoseconds"`
	Steps    []Step        `json:"steps"`
	Warnings []string      `json:"warnings,omitempty"`
	Notes    []string      `json:"notes,omitempty"`
}

// A Step is one thing that saw the write.
type Step struct {
	Kind resource.StepKind `json:"kind"`
	Name string            `json:"name,omitempty"`
	// Source is a webhook's configuration or a policy's binding, or says that a plugin runs for the second time.
	Source   string        `json:"source,omitempty"`
	Outcome  string        `json:"outcome"`
	Took     time.Duration `json:"nanoseconds"`
	Changes  []Change      `json:"changes,omitempty"`
	Messages []string      `json:"messages,omitempty"`
	// Parts are a plugin's webhooks or policies. Their changes and messages are not repeated in it.
	Parts []Step `json:"parts,omitempty"`
}

// The outcomes of a step.
const (
	Passed  = "passed"
	Changed = "changed"
	Refused = "refused"
	Skipped = "skipped"
	Ignored = "failed, ignored"
)

// stepRequest is what a patch itself changes of the stored object.
const stepRequest resource.StepKind = "request"

// configurationsOf returns the resources that configure a kind of step, if any do.
func configurationsOf(kind resource.StepKind) []string {
	switch kind {
	case resource.StepMutatingWebhook:
		return []string{"mutatingwebhookconfigurations"}
	case resource.StepValidatingWebhook:
		return []string{"validatingwebhookconfigurations"}
	case resource.StepMutatingPolicy:
		return []string{"mutatingadmissionpolicies", "mutatingadmissionpolicybindings"}
	case resource.StepValidatingPolicy:
		return []string{"validatingadmissionpolicies", "validatingadmissionpolicybindings"}
	}
	return nil
}

// A discarder takes the write's own response.
type discarder struct {
	header http.Header
	code   int
	client *http.ResponseController
}

func (d *discarder) Header() http.Header            { return d.header }
func (d *discarder) WriteHeader(code int)           { d.code = code }
func (d *discarder) Write(data []byte) (int, error) { return len(data), nil }

// SetReadDeadline lets the write give up on a body that does not come.
func (d *discarder) SetReadDeadline(deadline time.Time) error {
	return d.client.SetReadDeadline(deadline)
}

func (s *Server) trace(w http.ResponseWriter, r *request.Request, next request.Handler) error {
	isWrite := r.IsResourceRequest() && r.Subresource == "" && (r.Verb == "create" || r.Verb == "patch")
	if !isWrite || !slices.Equal(r.Query["dryRun"], []string{metav1.DryRunAll}) {
		return apierrors.NewBadRequest("only a create or a patch of an object with dryRun=All can be traced")
	}
	if r.Verb == "patch" {
		// The changes show stored values, even if the write is refused.
		if err := s.require(r, right{"get", r.Group, r.Resource, r.Namespace, r.Name}); err != nil {
			return err
		}
	}
	var body bytes.Buffer
	inner := r.Clone(r.Context())
	inner.Header.Set("Accept", "application/json")
	inner.Body = struct {
		io.Reader
		io.Closer
	}{io.TeeReader(r.Body, &body), r.Body}
	r.Request, r.Trace = inner, &resource.Trace{}

	response, began := &discarder{header: http.Header{}, code: http.StatusOK, client: http.NewResponseController(w)}, time.Now()
	err := next(response, r)
	r.Trace.Finish(err)
	report := &Trace{Code: response.code, Took: time.Since(began), Steps: []Step{}, Warnings: slices.Clone(r.Notes.Warnings())}
	if err != nil {
		status := rest.StatusOf(err)
		r.Exchanged.NoteStatus(status)
		report.Code, report.Message = int(status.Code), status.Message
	}
	report.Allowed = report.Code < http.StatusBadRequest
	sent, isSecret := parse(body.Bytes()), r.Group == "" && r.Resource == "secrets"
	if isSecret {
		encodeStringData(sent)
	}
	s.addSteps(report, r, sent)
	if isSecret {
		maskSecret(report, r.Trace, body.Bytes())
	}
	return send(w, report.Code, TraceMediaType, report)
}

// addSteps leaves out the webhooks and policies that the reader may not list. Their plugins then show what they did together.
func (s *Server) addSteps(report *Trace, r *request.Request, sent map[string]any) {
	reader, visible := cmp.Or(r.Impersonator, r.User), map[resource.StepKind]bool{}
	for _, recorded := range r.Trace.Steps {
		configurations := configurationsOf(recorded.Kind)
		if _, known := visible[recorded.Kind]; !known {
			visible[recorded.Kind] = !slices.ContainsFunc(configurations, func(name string) bool {
				return s.check(r, reader, right{verb: "list", group: admissionregistrationv1.GroupName, resource: name}) != nil
			})
			if !visible[recorded.Kind] {
				report.Notes = append(report.Notes, fmt.Sprintf("To see each %s, you need the right to list %s.", recorded.Kind, strings.Join(configurations, " and ")))
			}
		}
		switch {
		case !visible[recorded.Kind]:
		case recorded.Kind == resource.StepDefaults:
			report.Steps = append(report.Steps, defaultsOf(recorded, sent)...)
		case configurations != nil:
			plugin := &report.Steps[len(report.Steps)-1]
			part := stepOf(recorded)
			plugin.Parts, plugin.Changes = append(plugin.Parts, part), nil
			if part.Outcome == Refused {
				plugin.Messages = nil
			}
		default:
			report.Steps = append(report.Steps, stepOf(recorded))
		}
	}
}

func stepOf(recorded *resource.Step) Step {
	step := Step{
		Kind: recorded.Kind, Name: recorded.Name, Source: recorded.Source, Took: recorded.Took, Outcome: Passed,
		Messages: slices.Concat(recorded.Refusals, recorded.Remarks),
	}
	if recorded.After != nil && recorded.Kind != resource.StepDefaults {
		step.Changes = changesBetween(parse(recorded.Before), parse(recorded.After), nil)
	}
	if len(step.Changes) == maxChanges {
		step.Messages = append(step.Messages, fmt.Sprintf("only the first %d changes are shown", maxChanges))
	}
	switch {
	case len(recorded.Refusals) > 0:
		step.Outcome = Refused
	case recorded.Excused != "":
		step.Outcome, step.Messages = Ignored, append(step.Messages, recorded.Excused)
	case len(step.Changes) > 0:
		step.Outcome = Changed
	case recorded.Skipped:
		step.Outcome = Skipped
	}
	return step
}

// defaultsOf returns what reading the request has changed. A patch is merged and defaulted in
// one go, so a new value counts as a default if the patch does not have it.
func defaultsOf(recorded *resource.Step, sent map[string]any) []Step {
	defaults, patch := stepOf(recorded), Step{Kind: stepRequest, Outcome: Passed}
	before, isPatch := sent, recorded.Before != nil
	if isPatch {
		before = parse(recorded.Before)
	}
	if recorded.After != nil {
		for _, c := range changesBetween(before, parse(recorded.After), sent) {
			switch {
			case isPatch && c.asked:
				patch.Changes, patch.Outcome = append(patch.Changes, c), Changed
			case c.From+c.To != "{}": // which the Go types add and drop
				defaults.Changes, defaults.Outcome = append(defaults.Changes, c), Changed
			}
		}
	}
	if isPatch {
		return []Step{patch, defaults}
	}
	return []Step{defaults}
}
