package metrics

import (
	"net/http"
	"testing"
)

func measuredRequest() func() {
	m, target := New(), Target{Component: "apiserver", Resource: "pods", Scope: "resource", Verb: http.MethodGet, Version: "v1"}
	return func() {
		span := m.Begin(target, false, true)
		m.Authenticated("alice", 1)
		m.Authorized("allowed", 1)
		span.Seated("exempt", "exempt", 0, nil)
		span.End(Result{Code: http.StatusOK, ResponseBytes: 2600})
	}
}

func TestMeasuringAllocatesNothing(t *testing.T) {
	timer, measure := New().Timer(Admit, "Priority"), measuredRequest()
	if allocations := testing.AllocsPerRun(100, func() { measure(); timer.Record("CREATE", false, 1) }); allocations != 0 {
		t.Errorf("a request allocates %v times", allocations)
	}
}

func BenchmarkRequest(b *testing.B) {
	measure := measuredRequest()
	for b.Loop() {
		measure()
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		New()
	}
}
