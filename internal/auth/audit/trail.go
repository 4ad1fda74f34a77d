package audit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	auditinternal "k8s.io/apiserver/pkg/apis/audit"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/request"
)

// A Trail is the events of one request. A nil Trail records nothing.
type Trail struct {
	auditor           *Auditor
	request           *request.Request
	event             auditv1.Event
	omitted           []auditinternal.Stage
	omitManagedFields bool
	started           bool
}

// Begin returns a request's trail, or nil if the policy wants none. The request has its authenticated user, if any.
// a may be nil.
func (a *Auditor) Begin(r *request.Request, id string) *Trail {
	if a == nil {
		return nil
	}
	wanted := a.policy.EvaluatePolicyRule(r)
	a.series.Began(string(wanted.Level))
	if wanted.Level == auditinternal.LevelNone {
		return nil
	}
	r.Exchanged = &request.Exchanged{
		WantsRequest:  wanted.Level.GreaterOrEqual(auditinternal.LevelRequest),
		WantsResponse: wanted.Level.GreaterOrEqual(auditinternal.LevelRequestResponse),
	}
	const longestAgent = 1024
	agent := r.UserAgent()
	if len(agent) > longestAgent {
		agent = agent[:longestAgent] + "...TRUNCATED"
	}
	t := &Trail{auditor: a, request: r, omitted: wanted.OmitStages, omitManagedFields: wanted.OmitManagedFields, event: auditv1.Event{
		Level: auditv1.Level(wanted.Level), AuditID: types.UID(id), RequestURI: r.URL.RequestURI(), Verb: r.Verb,
		User: userInfo(r.User), UserAgent: agent, RequestReceivedTimestamp: metav1.NewMicroTime(a.now()),
	}}
	t.event.SetGroupVersionKind(auditv1.SchemeGroupVersion.WithKind("Event"))
	for _, ip := range utilnet.SourceIPs(r.Request) {
		t.event.SourceIPs = append(t.event.SourceIPs, ip.String())
	}
	if r.IsResourceRequest() {
		t.event.ObjectRef = &auditv1.ObjectReference{
			Resource: r.Resource, Subresource: r.Subresource, Namespace: r.Namespace, Name: r.Name, APIGroup: r.Group, APIVersion: r.Version,
		}
	}
	return t
}

func userInfo(who user.Info) authenticationv1.UserInfo {
	if who == nil {
		return authenticationv1.UserInfo{}
	}
	info := authenticationv1.UserInfo{Username: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups()}
	for key, values := range who.GetExtra() {
		if info.Extra == nil {
			info.Extra = map[string]authenticationv1.ExtraValue{}
		}
		info.Extra[key] = values
	}
	return info
}

// Received records that the request has come. If that fails in the mode blocking-strict, the request must not be served.
func (t *Trail) Received() error {
	if t != nil && !t.emit(auditv1.StageRequestReceived, 0) {
		t.auditor.series.Rejected()
		return apierrors.NewInternalError(errors.New("failed to store audit event"))
	}
	return nil
}

// Started records the status of a long-running answer, or of one to a request that was not authenticated.
func (t *Trail) Started(code int) {
	if t != nil && !t.started {
		t.started = true
		t.emit(auditv1.StageResponseStarted, code)
	}
}

// Completed records the end of the response.
func (t *Trail) Completed(code int) {
	if t == nil {
		return
	}
	if t.request.LongRunning() {
		t.Started(code)
	}
	t.emit(auditv1.StageResponseComplete, code)
}

// Panicked records that the request ended in a panic.
func (t *Trail) Panicked(cause any) {
	if t != nil {
		t.request.Exchanged.Status = &metav1.Status{
			Status: metav1.StatusFailure, Reason: metav1.StatusReasonInternalError, Message: fmt.Sprint("APIServer panic'd: ", cause),
		}
		t.emit(auditv1.StagePanic, http.StatusInternalServerError)
	}
}

// emit reports false if a strict backend could not record the event.
func (t *Trail) emit(stage auditv1.Stage, code int) bool {
	if slices.Contains(t.omitted, auditinternal.Stage(stage)) {
		return true
	}
	event := t.event
	event.Stage, event.StageTimestamp, event.Annotations = stage, event.RequestReceivedTimestamp, t.annotations()
	if stage != auditv1.StageRequestReceived {
		t.describeOutcome(&event, code)
	}
	t.auditor.series.Emitted()
	recorded := true
	for _, b := range t.auditor.backends {
		recorded = b.offer(event) && recorded
	}
	return recorded
}

func (t *Trail) describeOutcome(event *auditv1.Event, code int) {
	r, seen := t.request, t.request.Exchanged
	event.StageTimestamp, event.ResponseStatus = metav1.NewMicroTime(t.auditor.now()), &metav1.Status{Code: int32(code)}
	response := seen.Response
	if seen.Status != nil {
		status := t.safeStatus(seen.Status)
		if seen.WantsResponse {
			response, _ = json.Marshal(status) // which cannot fail
		}
		event.ResponseStatus = &metav1.Status{Status: status.Status, Message: status.Message, Reason: status.Reason, Details: status.Details, Code: int32(code)}
	}
	if r.Impersonator != nil {
		event.ImpersonatedUser = ptr.To(userInfo(r.User))
	}
	if r.ImpersonationConstraint != "" {
		event.AuthenticationMetadata = &auditv1.AuthenticationMetadata{ImpersonationConstraint: r.ImpersonationConstraint}
	}
	if event.ObjectRef != nil {
		ref := *event.ObjectRef
		ref.Name, ref.UID, ref.ResourceVersion = cmp.Or(ref.Name, seen.Name), seen.UID, seen.ResourceVersion
		event.ObjectRef = &ref
	}
	event.RequestObject, event.ResponseObject = t.body(seen.Request), t.body(response)
}

// annotations returns the request's annotations. Those that hold part of an object come only with the request's body.
func (t *Trail) annotations() map[string]string {
	annotations := t.request.Notes.Annotations()
	if !t.request.Exchanged.WantsRequest {
		return annotations
	}
	for key, value := range t.request.Notes.BodyAnnotations() {
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations[key] = t.bodyAnnotation(value)
	}
	return annotations
}
