package webhook

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/resource"
)

func TestWhatAResponseMustBe(t *testing.T) {
	type response = admissionv1.AdmissionResponse
	patch, typed := []byte("[]"), new(admissionv1.PatchTypeJSONPatch)
	for name, c := range map[string]struct {
		asked, answered string
		mutating        bool
		response        *response
		want            string
	}{
		"it repeats the UID":           {"v1", "v1", false, &response{UID: "u"}, "<nil>"},
		"it is there":                  {"v1", "v1", false, nil, "absent"},
		"another UID is refused":       {"v1", "v1", false, &response{UID: "x"}, "expected response.uid"},
		"another version is refused":   {"v1", "v1beta1", false, &response{UID: "u"}, "expected webhook response of"},
		"v1beta1 needs neither":        {"v1beta1", "v1", true, &response{Patch: patch}, "<nil>"},
		"a mutating webhook may patch": {"v1", "v1", true, &response{UID: "u", Patch: patch, PatchType: typed}, "<nil>"},
		"a validating one may not":     {"v1", "v1", false, &response{UID: "u", Patch: patch, PatchType: typed}, "may not return response.patch"},
		"a patch needs its type":       {"v1", "v1", true, &response{UID: "u", Patch: patch}, "but not response.patchType"},
		"a type needs its patch":       {"v1", "v1", true, &response{UID: "u", PatchType: typed}, "but not response.patch"},
	} {
		review := &admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{UID: "u"}}
		reply := &admissionv1.AdmissionReview{Response: c.response}
		review.APIVersion, reply.APIVersion = "admission.k8s.io/"+c.asked, "admission.k8s.io/"+c.answered
		if err := (&hook{mutating: c.mutating}).verify(review, reply); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestDenials(t *testing.T) {
	for name, c := range map[string]struct {
		given  metav1.Status
		code   int32
		ending string
	}{
		"none is a success":                {metav1.Status{Code: 200, Status: metav1.StatusSuccess}, 400, " without explanation"},
		"an error's code is kept":          {metav1.Status{Code: 403, Message: "no"}, 403, ": no"},
		"a reason stands in for a message": {metav1.Status{Reason: "Because"}, 400, ": Because"},
	} {
		got, _ := errors.AsType[*apierrors.StatusError](denial("h", c.given))
		if s := got.ErrStatus; s.Code != c.code || s.Status != metav1.StatusFailure || s.Message != `admission webhook "h" denied the request`+c.ending {
			t.Errorf("%s: got %+v", name, s)
		}
	}
}

func TestFailurePolicy(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	unreachable, denied := callError{"h", errors.New("unreachable")}, denial("h", metav1.Status{})
	for name, c := range map[string]struct {
		policy  v1.FailurePolicyType
		ctx     context.Context
		err     error
		excused bool
	}{
		"Fail refuses the write":           {v1.Fail, t.Context(), unreachable, false},
		"Ignore lets it pass, and says so": {v1.Ignore, t.Context(), unreachable, true},
		"a denial is no failure":           {v1.Ignore, t.Context(), denied, false},
		"a client cannot force a failure":  {v1.Ignore, ended, unreachable, false},
	} {
		d := dispatcher{Config: Config{Log: slog.New(slog.DiscardHandler)}}
		h := &hook{MutatingWebhook: v1.MutatingWebhook{Name: "h", FailurePolicy: &c.policy}}
		write := &resource.Attributes{Request: &resource.Request{Context: c.ctx, Notes: &resource.Notes{}}}
		err := d.applyFailurePolicy(h, write, nil, c.err, "key")
		if noted := write.Notes.Annotations()["failed-open.key"] == "h"; (err == nil) != c.excused || noted != c.excused {
			t.Errorf("%s: got %v, and noted is %v", name, err, noted)
		}
	}
}
