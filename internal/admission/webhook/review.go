package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	jsonserializer "k8s.io/apimachinery/pkg/runtime/serializer/json"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/apis/admissionregistration"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/resource"
)

// A callError is a failure to get a response, which the failure policy may excuse.
type callError struct {
	hook  string
	cause error
}

func (e callError) Error() string {
	return fmt.Sprintf("failed calling webhook %q: %v", e.hook, e.cause)
}

// encode returns the request of a review, without its UID.
func encode(s *match.Subject) (admissionv1.AdmissionRequest, error) {
	request := *s.Request
	var errs [2]error
	request.Object, errs[0] = raw(s.Level, s.Object)
	request.OldObject, errs[1] = raw(s.Level, s.Old)
	return request, errors.Join(errs[:]...)
}

func raw(l level.Level, obj runtime.Object) (encoded runtime.RawExtension, err error) {
	if obj != nil {
		encoded.Raw, err = l.Codec().EncodeJSON(obj)
	}
	return encoded, err
}

// ask returns a webhook's response if it allows the write.
func (d dispatcher) ask(h *hook, a *resource.Attributes, request admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	began := time.Now()
	response, err := d.exchange(h, a, request)
	call := metrics.WebhookCall{Name: h.Name, Mutating: h.mutating, Operation: string(a.Operation), Took: time.Since(began), FailsOpen: h.failsOpen()}
	refusal, refused := errors.AsType[*apierrors.StatusError](err)
	if errors.As(err, new(callError)) {
		call.Failed = true
		if !errors.Is(a.Context.Err(), context.Canceled) {
			d.Log.Warn("an admission webhook failed", "name", h.Name, "ignored", h.failsOpen(), "error", err)
		}
	} else if refused {
		call.Refusal = int(refusal.ErrStatus.Code)
	}
	d.Metrics.Called(call)
	return response, err
}

// exchange sends a review and reads its response. Both versions of a review have the same structure.
func (d dispatcher) exchange(h *hook, a *resource.Attributes, request admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	if a.DryRun && !admissionregistration.SafeInDryRun(h.SideEffects) {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("admission webhook %q does not support dry run", h.Name))
	}
	kind := schema.GroupVersionKind{Group: admissionv1.GroupName, Version: admissionregistration.ReviewVersion(h.AdmissionReviewVersions), Kind: "AdmissionReview"}
	if kind.Version == "" {
		return nil, callError{h.Name, fmt.Errorf("could not create admission objects: webhook does not accept known AdmissionReview versions (v1, v1beta1)")}
	}
	request.UID = uuid.NewUUID()
	review := admissionv1.AdmissionReview{Request: &request}
	review.SetGroupVersionKind(kind)
	body, err := json.Marshal(&review)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	timeout := time.Duration(ptr.Deref(h.TimeoutSeconds, 10)) * time.Second
	if deadline, limited := a.Context.Deadline(); limited {
		timeout = max(time.Second, min(timeout, (time.Until(deadline)+time.Second-1).Truncate(time.Second)))
	}
	var reply admissionv1.AdmissionReview
	if body, err = d.Caller.Post(a.Context, h.endpoint, append(body, '\n'), timeout); err == nil {
		if err = json.Unmarshal(body, &reply); err != nil {
			_, unreadable := jsonserializer.DefaultMetaFactory.Interpret(body)
			err = cmp.Or(unreadable, err)
		}
	}
	if err != nil {
		return nil, callError{h.Name, fmt.Errorf("failed to call webhook: %w", err)}
	}
	if err := h.verify(&review, &reply); err != nil {
		return nil, callError{h.Name, fmt.Errorf("received invalid webhook response: %w", err)}
	}
	response := reply.Response
	for key, value := range response.AuditAnnotations {
		key = h.Name + "/" + key
		if len(validation.IsQualifiedName(key)) == 0 {
			a.Notes.Annotate(key, value)
		}
	}
	a.Notes.Warn(response.Warnings...)
	if !response.Allowed {
		return nil, denial(h.Name, ptr.Deref(response.Result, metav1.Status{}))
	}
	return response, nil
}

// verify holds a response to the rules of its version, of which v1beta1 has few.
func (h *hook) verify(review, reply *admissionv1.AdmissionReview) error {
	response := reply.Response
	if response == nil {
		return errors.New("webhook response was absent")
	}
	patched, typed := len(response.Patch) > 0, response.PatchType != nil
	switch wanted, got := review.GroupVersionKind(), reply.GroupVersionKind(); {
	case wanted.Version == "v1beta1":
		response.PatchType = ptr.To(admissionv1.PatchTypeJSONPatch)
	case response.UID != review.Request.UID:
		return fmt.Errorf("expected response.uid=%q, got %q", review.Request.UID, response.UID)
	case got != wanted:
		return fmt.Errorf("expected webhook response of %v, got %v", wanted, got)
	case !h.mutating && patched:
		return errors.New("validating webhook may not return response.patch")
	case !h.mutating && typed:
		return errors.New("validating webhook may not return response.patchType")
	case patched && !typed:
		return errors.New("webhook returned response.patch but not response.patchType")
	case typed && !patched:
		return errors.New("webhook returned response.patchType but not response.patch")
	case typed && *response.PatchType == "":
		return errors.New(`webhook returned invalid response.patchType of ""`)
	}
	return nil
}

func denial(hook string, status metav1.Status) error {
	status.Code = max(status.Code, http.StatusBadRequest)
	if status.Status == "" || status.Status == metav1.StatusSuccess {
		status.Status = metav1.StatusFailure
	}
	explanation := " without explanation"
	if why := cmp.Or(status.Message, string(status.Reason)); why != "" {
		explanation = ": " + why
	}
	status.Message = fmt.Sprintf("admission webhook %q denied the request%s", hook, explanation)
	return &apierrors.StatusError{ErrStatus: status}
}

// applyFailurePolicy applies the failure policy to the error of a call. auditKey names the annotation of a failure that is ignored.
func (d dispatcher) applyFailurePolicy(h *hook, a *resource.Attributes, step *resource.Step, err error, auditKey string) error {
	switch {
	case !errors.As(err, new(callError)):
		return err
	case !h.failsOpen():
		return apierrors.NewInternalError(err)
	case a.Context.Err() != nil: // it is the request that has failed, and not the webhook
		return a.Context.Err()
	}
	step.Excuse(err.Error())
	a.Notes.Annotate("failed-open."+auditKey, h.Name)
	return nil
}
