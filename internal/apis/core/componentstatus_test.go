package core

import (
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/resource"
)

// fixedStatus answers every request itself, and dials nothing.
type fixedStatus int

func (s fixedStatus) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: int(s), Body: http.NoBody}, nil
}

func TestComponentHealthFollowsItsProbe(t *testing.T) {
	for code, want := range map[fixedStatus]corev1.ComponentCondition{
		http.StatusOK:                  {Type: "Healthy", Status: "True", Message: "ok"},
		http.StatusInternalServerError: {Type: "Healthy", Status: "False", Message: "HTTP probe failed with statuscode: 500"},
	} {
		scheduler := component{"scheduler", healthProbe(code, "https://scheduler.invalid/healthz")}
		if got := scheduler.status(&resource.Request{Context: t.Context()}).Conditions[0]; got != want {
			t.Errorf("with %d: got %v, want %v", code, got, want)
		}
	}
}
