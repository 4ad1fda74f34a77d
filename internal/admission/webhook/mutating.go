package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// Mutating returns the function that asks the mutating webhooks in turn. If one of them
// changes the object, builtin mutates it again, and then those that asked for a second look.
func Mutating(config Config, builtin func(*resource.Attributes) error) func(*resource.Attributes) error {
	d := newDispatcher(config, true, func(c *v1.MutatingWebhookConfiguration) []v1.MutatingWebhook { return c.Webhooks })
	return func(a *resource.Attributes) error {
		hooks, all, err := d.candidates(a)
		if err != nil || len(hooks) == 0 {
			return err
		}
		m := mutation{dispatcher: d, write: a, hooks: hooks, all: all}
		return m.run(builtin)
	}
}

// A mutation is one write's way through the mutating webhooks.
type mutation struct {
	dispatcher
	write *resource.Attributes
	hooks []*hook
	all   *hookSet
	known match.Subjects
	// changes counts the changes to the object, and seen has the count that each reinvocable hook last left.
	changes int
	seen    map[*hook]int
}

func (m *mutation) run(builtin func(*resource.Attributes) error) error {
	a := m.write
	if a.Object == nil {
		return m.round(0)
	}
	managed := a.Object.GetManagedFields()
	if err := m.round(0); err != nil || m.changes == 0 {
		return err
	}
	before := a.Object.DeepCopyObject()
	if err := builtin(a); err != nil {
		return err
	}
	m.known = nil
	if len(m.seen) > 0 && !validation.Equal(before, a.Object) {
		m.changes++
	}
	if err := m.round(1); err != nil {
		return err
	}
	if err := managedfields.ValidateManagedFields(a.Object.GetManagedFields()); err != nil {
		a.Object.SetManagedFields(managed)
		a.Notes.Warn(fmt.Sprintf(".metadata.managedFields was in an invalid state after admission; "+
			"this could be caused by an outdated mutating admission controller; please fix your requests: %v", err))
	}
	return nil
}

func (m *mutation) round(round int) error {
	for _, h := range m.hooks {
		if seen, reinvocable := m.seen[h]; round > 0 && (!reinvocable || seen == m.changes) {
			continue
		}
		s, err := m.subject(h, m.write, &m.known)
		if err != nil {
			return err
		}
		if s == nil {
			continue
		}
		key := fmt.Sprintf(".webhook.admission.k8s.io/round_%d_index_%d", round, m.all.positions()[h])
		changed, err := m.call(h, s, "patch"+key)
		m.note("mutation"+key, auditRecord{Configuration: h.configuration, Webhook: h.Name, Mutated: &changed})
		if err := m.applyFailurePolicy(h, m.write, err, "mutation"+key); err != nil {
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
	a := m.write
	result := reflect.New(reflect.TypeOf(s.Object).Elem()).Interface().(runtime.Object)
	if err := kjson.Unmarshal(patched, result); err != nil {
		return false, err
	}
	kind := result.GetObjectKind().GroupVersionKind()
	kind.Kind = cmp.Or(kind.Kind, s.Resource.Body.Kind)
	if kind != s.Resource.Body && !kind.GroupVersion().Empty() || kind.Kind != s.Resource.Body.Kind {
		return false, fmt.Errorf("the patch changes the object's kind from %v to %v", s.Resource.Body, kind)
	}
	result.GetObjectKind().SetGroupVersionKind(s.Resource.Body)
	a.Level().Codec().StripUnknown(result)
	encoded, err := a.Level().Codec().MarshalJSON(result)
	if err != nil {
		return false, err
	}
	changed, m.known = !bytes.Equal(encoded, original), nil
	if a.Operation == resource.Connecting {
		overwrite(a.Options, result)
		return changed, nil
	}
	obj := result.(resource.Object)
	s.Resource.Default(obj) // a custom resource is pruned only as it is stored, so later webhooks see what this one added
	if obj, err = s.Resource.Convert(a.Context, obj, a.Resource.Body.GroupVersion()); err != nil {
		return false, err
	}
	overwrite(a.Object, obj)
	return changed, nil
}

// overwrite replaces an object in place, since the registry holds the pointer.
func overwrite(obj, with runtime.Object) {
	reflect.ValueOf(obj).Elem().Set(reflect.ValueOf(with).Elem())
}
