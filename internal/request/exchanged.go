package request

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Exchanged is where handlers leave what a request and its response held, for the audit.
// It is nil if the request is not audited, and its methods then do nothing.
type Exchanged struct {
	WantsRequest, WantsResponse bool
	// Request and Response are JSON, whatever the format on the wire.
	Request, Response []byte
	// Status is set in place of Response if the response is one.
	Status *metav1.Status
	// These are of the object in the request's body.
	Name, ResourceVersion string
	UID                   types.UID
}

// NoteRequest notes the object in the request's body.
func (e *Exchanged) NoteRequest(obj runtime.Object) {
	if e == nil {
		return
	}
	if meta, ok := obj.(metav1.Object); ok {
		e.Name, e.UID, e.ResourceVersion = meta.GetName(), meta.GetUID(), meta.GetResourceVersion()
	}
	if e.WantsRequest {
		e.Request, _ = json.Marshal(obj) // what cannot be encoded is left out
	}
}

// NoteResponse notes the object in the response, unless NoteStatus has.
func (e *Exchanged) NoteResponse(obj runtime.Object) {
	if e != nil && e.WantsResponse && e.Status == nil {
		e.Response, _ = json.Marshal(obj) // what cannot be encoded is left out
	}
}

// NoteStatus notes a response that is a Status.
func (e *Exchanged) NoteStatus(status *metav1.Status) {
	if e != nil {
		e.Status, e.Response = status, nil
	}
}
