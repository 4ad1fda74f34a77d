package keelsontest

import (
	"context"
	"testing"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/controllers/simulate/rules"
)

// SetPodRules replaces [Options.PodRules], for the Pods that exist too, and settles. Later forks begin with the new rules.
func (e *Env) SetPodRules(t testing.TB, podRules ...keelson.PodRule) {
	t.Helper()
	var all []rules.Rule
	for _, rule := range podRules {
		all = append(all, rules.Rule(rule))
	}
	must(t, e.controls.SetPodRules(context.Background(), all))
}

// StopNode has a simulated node, such as "node-1", go away, and settles. It is then not ready and tainted as
// unreachable, and its Pods are not ready. They are evicted when the clock has passed their toleration,
// which is five minutes by default, and are terminating until the node returns.
func (e *Env) StopNode(t testing.TB, name string) {
	t.Helper()
	must(t, e.controls.SetStopped(context.Background(), name, true))
}

// StartNode has a simulated node return that was stopped or deleted, and settles.
func (e *Env) StartNode(t testing.TB, name string) {
	t.Helper()
	must(t, e.controls.SetStopped(context.Background(), name, false))
}
