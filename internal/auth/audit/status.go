package audit

import (
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const withheld = "the message is withheld, because it may quote a credential"

// safeStatus returns a Status as it goes in an event. An event has it at every level, so
// the error of a write to a credential loses its messages if they may quote the object.
func (t *Trail) safeStatus(status *metav1.Status) *metav1.Status {
	writes := slices.Contains([]string{"create", "update", "patch"}, t.request.Verb)
	if !writes || !t.holdsCredentials() || !mayQuoteObject(status) {
		return status
	}
	status = status.DeepCopy()
	status.Message = withheld
	if status.Details != nil {
		for i := range status.Details.Causes {
			status.Details.Causes[i].Message = withheld
		}
	}
	return status
}

// mayQuoteObject reports whether an error may be a decoder's. Those repeat what they could not read,
// which for a patch is the whole patched object. A Secret's own validation never shows a value.
func mayQuoteObject(status *metav1.Status) bool {
	switch status.Code {
	case http.StatusBadRequest, http.StatusInternalServerError:
		return true
	case http.StatusUnprocessableEntity:
		aboutPatch := func(cause metav1.StatusCause) bool { return cause.Field == "patch" }
		return status.Details != nil && slices.ContainsFunc(status.Details.Causes, aboutPatch)
	}
	return false
}
