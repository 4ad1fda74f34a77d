package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

var statusKind = schema.GroupVersionKind{Version: "v1", Kind: "Status"}

// StatusOf returns what a client is told of an error.
func StatusOf(err error) *metav1.Status {
	var known apierrors.APIStatus
	switch {
	case errors.As(err, &known):
	case errors.Is(err, mvcc.ErrUnavailable):
		known = apierrors.NewServiceUnavailable(err.Error())
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		known = apierrors.NewTimeoutError("request did not complete within the allotted timeout", 0)
	default:
		known = failure(http.StatusInternalServerError, "", err.Error())
	}
	status := known.Status()
	status.SetGroupVersionKind(statusKind)
	status.Status = cmp.Or(status.Status, metav1.StatusFailure)
	status.Code = cmp.Or(status.Code, http.StatusInternalServerError)
	return &status
}

// SendError answers a request with an error's Status.
func SendError(w http.ResponseWriter, r *request.Request, err error) {
	if failure, found := errors.AsType[request.Failure](err); found {
		http.Error(w, fmt.Sprintf("Internal Server Error: %q: %v", html.EscapeString(r.RequestURI), failure), http.StatusInternalServerError)
		return
	}
	as, found := Negotiate(r, func(as Representation) bool { return as.View.Empty() })
	if !found {
		as = Representation{Format: codec.JSON, pretty: wantsPretty(r)}
	}
	status := StatusOf(err)
	r.Exchanged.NoteStatus(status)
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	_ = SendObject(w, r, int(status.Code), as, status) // a Status can always be encoded
}

func failure(code int32, reason metav1.StatusReason, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Reason: reason, Message: message}}
}

func badRequest(format string, args ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, args...))
}

// ErrGeneric is the response of kube-apiserver's router, which knows no resource.
func ErrGeneric(code int, message string) error {
	err := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", message, 0, false)
	err.ErrStatus.Details = &metav1.StatusDetails{}
	return err
}

func errOnlyAccepted(formats ...codec.Format) error {
	return errUnacceptable("only the following media types are accepted: " + join(formats))
}

func errUnacceptable(message string) error {
	return failure(http.StatusNotAcceptable, metav1.StatusReasonNotAcceptable, message)
}

func errUnsupportedMedia[S ~string](accepted ...S) error {
	return failure(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
		"the body of the request was in an unknown format - accepted media types include: "+join(accepted))
}
