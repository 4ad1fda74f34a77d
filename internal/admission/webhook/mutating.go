package webhook

import (
	"bytes"
	"encoding/json"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/admission/manifests"
	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Mutating returns the function that asks the mutating webhooks in turn. In the second round, it
// asks those that want a second look and have not seen the object as it is. files may be nil.
func Mutating(config Config, files *manifests.Dir) func(*resource.Attributes) (admission.Reinvocation, error) {
	d := newDispatcher(config, files, true, func(c *v1.MutatingWebhookConfiguration) []v1.MutatingWebhook { return c.Webhooks })
	return func(a *resource.Attributes) (admission.Reinvocation, error) {
		hooks, position, err := d.candidates(a)
		if err != nil || len(hooks) == 0 {
			return admission.Reinvocation{}, err
		}
		m := &mutation{dispatcher: d, write: a, hooks: hooks, position: position}
		return m.run()
	}
}

// A mutation is one write's way through the mutating webhooks.
type mutation struct {
	dispatcher
	write    *resource.Attributes
	hooks    []*hook
	position func(*hook) int
	known    match.Subjects
	// changes counts the changes to the object, and seen has the count that each reinvocable hook last left.
	changes int
	seen    map[*hook]int
}

func (m *mutation) run() (admission.Reinvocation, error) {
	a := m.write
	if a.Object == nil {
		return admission.Reinvocation{}, m.round(0)
	}
	managed := a.Object.GetManagedFields()
	if err := m.round(0); err != nil {
		return admission.Reinvocation{}, err
	}
	var left runtime.Object
	if len(m.seen) > 0 {
		left = a.Object.DeepCopyObject()
	}
	return admission.Reinvocation{Needed: m.changes > 0, Run: func() error {
		m.known = nil
		if left != nil && !validation.Equal(left, a.Object) {
			m.changes++
		}
		if err := m.round(1); err != nil {
			return err
		}
		match.RepairManagedFields(a, managed)
		return nil
	}}, nil
}

func (m *mutation) round(round int) error {
	for _, h := range m.hooks {
		if seen, reinvocable := m.seen[h]; round > 0 && (!reinvocable || seen == m.changes) {
			continue
		}
		step := m.write.Trace.Begin(resource.StepMutatingWebhook, h.Name, h.configuration)
		s, err := m.subject(h, m.write, &m.known)
		if err != nil {
			return err
		}
		if s == nil {
			step.Skip()
			step.End(nil, nil)
			continue
		}
		key := fmt.Sprintf(".webhook.admission.k8s.io/round_%d_index_%d", round, m.position(h))
		changed, err := m.call(h, s, "patch"+key)
		m.note("mutation"+key, auditRecord{Configuration: h.configuration, Webhook: h.Name, Mutated: &changed})
		err = m.applyFailurePolicy(h, m.write, step, err, "mutation"+key)
		step.End(m.write.Object, err)
		if err != nil {
			return err
		}
		if changed {
			m.changes++
		}
		if ptr.Deref(h.ReinvocationPolicy, "") == v1.IfNeededReinvocationPolicy {
			if m.seen == nil {
				m.seen = map[*hook]int{}
			}
			m.seen[h] = m.changes
		}
	}
	return nil
}

// An auditRecord tells the audit log of a call, or of its patch.
type auditRecord struct {
	Configuration string          `json:"configuration"`
	Webhook       string          `json:"webhook"`
	Mutated       *bool           `json:"mutated,omitempty"`
	Patch         jsonpatch.Patch `json:"patch,omitempty"`
	PatchType     string          `json:"patchType,omitempty"`
}

func (m *mutation) note(key string, record auditRecord) {
	if text, err := json.Marshal(record); err == nil {
		m.write.Notes.Annotate(key, string(text))
	}
}

func (m *mutation) call(h *hook, s *match.Subject, patchKey string) (changed bool, err error) {
	request, err := encode(s)
	if err != nil {
		return false, apierrors.NewInternalError(err)
	}
	response, err := m.ask(h, m.write, request)
	if err != nil || len(response.Patch) == 0 {
		return false, err
	}
	if *response.PatchType != admissionv1.PatchTypeJSONPatch {
		return false, callError{h.Name, fmt.Errorf("unsupported patch type %q", *response.PatchType)}
	}
	patch, err := jsonpatch.DecodePatch(response.Patch)
	switch {
	case err != nil:
		return false, callError{h.Name, fmt.Errorf("received undecodable patch in webhook response: %w", err)}
	case len(patch) == 0:
		return false, nil
	case s.Object == nil:
		return false, apierrors.NewInternalError(fmt.Errorf("admission webhook %q attempted to modify the object, which is not supported for this operation", h.Name))
	}
	patched, err := codec.ApplyJSONPatch(patch, request.Object.Raw, resource.MaxBodyBytes)
	if err == nil {
		changed, err = m.adopt(s, request.Object.Raw, patched)
	}
	if err != nil {
		return false, apierrors.NewInternalError(err)
	}
	record := auditRecord{Configuration: h.configuration, Webhook: h.Name, Patch: patch, PatchType: string(*response.PatchType)}
	if text, err := json.Marshal(record); err == nil {
		m.write.Notes.AnnotateBody(patchKey, text)
	}
	return changed, nil
}

// adopt makes patched JSON the object of the write.
func (m *mutation) adopt(s *match.Subject, original, patched []byte) (changed bool, err error) {
	a, result := m.write, s.Empty()
	if err := kjson.Unmarshal(patched, result); err != nil {
		return false, err
	}
	if err := s.RequireSameKind(result); err != nil {
		return false, err
	}
	a.Level().Codec().StripUnknown(result)
	encoded, err := a.Level().Codec().EncodeJSON(result)
	if err != nil {
		return false, err
	}
	m.known = nil
	return !bytes.Equal(encoded, original), s.Adopt(a, result)
}
