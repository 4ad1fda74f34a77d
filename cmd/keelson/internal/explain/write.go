package explain

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/keelson/keelson/internal/config/files"
	"github.com/keelson/keelson/internal/http/why"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/history"
)

// A Write is the dry run of one object of a manifest.
type Write struct {
	Source string `json:"source"`
	// Verb is "create", or "patch" for the server-side apply of an object that exists.
	Verb      string `json:"verb"`
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	why.Trace
}

// DryRun traces the write that would make the server hold an object. namespace is for one that names none.
func (c *Client) DryRun(ctx context.Context, resources history.Resources, obj files.Object, namespace string) (*Write, error) {
	kind := obj.GroupVersionKind()
	i := slices.IndexFunc(resources, func(r history.Resource) bool {
		return r.Group == kind.Group && r.Version == kind.Version && r.ResponseKind != nil && r.ResponseKind.Kind == kind.Kind
	})
	if i < 0 {
		return nil, fmt.Errorf("the server has no kind %s in %s: if a CRD defines it, apply that first", kind.Kind, kind.GroupVersion())
	}
	r := resources[i]
	write := &Write{Source: obj.Source, Verb: "create", Resource: r.String(), Name: cmp.Or(obj.GetName(), obj.GetGenerateName())}
	if r.Namespaced() {
		write.Namespace = cmp.Or(obj.GetNamespace(), namespace)
	}
	body, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	request := history.Call{
		Method: http.MethodPost, Accept: why.TraceMediaType, Body: body,
		Query: url.Values{"dryRun": {metav1.DryRunAll}, "fieldManager": {"kubectl"}, "fieldValidation": {metav1.FieldValidationStrict}},
	}
	request.Path, err = r.ListPath(write.Namespace)
	// If it cannot be read, for whatever reason, the create says what is wrong.
	if c.get(ctx, r, write.Namespace, obj.GetName(), &struct{}{}) == nil {
		write.Verb = "patch"
		request.Method, request.ContentType = http.MethodPatch, string(types.ApplyYAMLPatchType)
		request.Path, err = r.ObjectPath(write.Namespace, obj.GetName())
		request.Query.Set("force", "true") // as kubectl apply does, it overrides other managers
	}
	if err != nil {
		return nil, err
	}
	switch err = c.do(ctx, request, &write.Trace); {
	case apierrors.IsNotAcceptable(err):
		return nil, errNoTrace
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w. keelson why VERB RESOURCE explains that", err)
	}
	return write, err
}

// Write prints a dry run. Unless all is set, it sums up the plugins that only let the write pass.
func (p *Page) Write(w *Write, all bool) {
	p.gap()
	verdict := "be accepted"
	if !w.Allowed {
		verdict = fmt.Sprintf("be refused (%d)", w.Code)
	}
	p.linef("%s %s would %s. The dry run took %s.", w.Verb, objectName(w.Resource, w.Namespace, w.Name), verdict, elapsed(w.Took))
	quiet := 0
	for _, step := range w.Steps {
		isPlugin := step.Kind == resource.StepMutatingPlugin || step.Kind == resource.StepValidatingPlugin
		if !all && isPlugin && step.Outcome == why.Passed && len(step.Parts) == 0 && step.Took.Milliseconds() < 10 {
			quiet++
			continue
		}
		p.step(step, "")
	}
	if quiet > 0 {
		p.linef("%d more calls of plugins passed it unchanged (--all lists them).", quiet)
	}
	for _, warning := range w.Warnings {
		p.linef("Warning: %s", warning)
	}
	for _, note := range w.Notes {
		p.linef("%s", note)
	}
	if !w.Allowed {
		p.linef("The client is told: %s", w.Message)
	}
}

func (p *Page) step(step why.Step, indent string) {
	title := strings.TrimSpace(string(step.Kind) + " " + step.Name)
	if step.Source != "" {
		title += " (" + step.Source + ")"
	}
	p.linef("%9s  %s%s: %s", elapsed(step.Took), indent, title, step.Outcome)
	indent += "  "
	for _, c := range step.Changes {
		switch {
		case c.From == "":
			p.linef("%11s%s+ %s: %s", "", indent, c.Path, c.To)
		case c.To == "":
			p.linef("%11s%s- %s: %s", "", indent, c.Path, c.From)
		default:
			p.linef("%11s%s~ %s: %s -> %s", "", indent, c.Path, c.From, c.To)
		}
	}
	for _, message := range step.Messages {
		p.linef("%11s%s%s", "", indent, message)
	}
	for _, part := range step.Parts {
		p.step(part, indent)
	}
}
