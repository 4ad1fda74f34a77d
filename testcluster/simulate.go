package testcluster

import (
	"net/http"
	"testing"
)

// A PodRule says what becomes of some Pods on simulated nodes: see keelson's docs/simulation.md.
// Each container follows the first rule that selects it. With none it runs and is ready at once,
// unless its restart policy is Never or OnFailure, as a Job's is: then it exits with 0.
type PodRule struct {
	// Namespace, Name and Labels select Pods, and Image and Container select among their containers. What is
	// empty selects all, and in all but Labels a * stands for any text. An init container is selected
	// only if Container is set, or the outcome is FailPull.
	Namespace string            `json:"namespace,omitempty"`
	Name      string            `json:"name,omitempty"`
	Labels    map[string]string `json:"labels,omitempty"`
	Image     string            `json:"image,omitempty"`
	Container string            `json:"container,omitempty"`

	// Outcome is empty for what happens with no rule, or one of these:
	//
	//   - "Run": it keeps running, even in a Job
	//   - "Unready": it keeps running, and is not ready
	//   - "Exit": it exits with ExitCode, and is restarted if its policy says so
	//   - "CrashLoop": the same, but ExitCode is 1 unless it is set
	//   - "OOMKill": the same, but it is killed for memory
	//   - "FailPull": its image cannot be pulled, if it has yet to start
	//   - "Manual": the whole Pod's status is left to the test
	Outcome  string `json:"outcome,omitempty"`
	ExitCode int32  `json:"exitCode,omitempty"`

	// ReadyAfterSeconds and ExitAfterSeconds count from each start of the container, on the server's clock.
	ReadyAfterSeconds int32 `json:"readyAfterSeconds,omitempty"`
	ExitAfterSeconds  int32 `json:"exitAfterSeconds,omitempty"`

	// LingerSeconds is how long it takes to stop when its Pod is deleted. It is killed when the grace period ends.
	LingerSeconds int32 `json:"lingerSeconds,omitempty"`

	// Logs is what it prints.
	Logs string `json:"logs,omitempty"`
}

// SetPodRules replaces [Options.PodRules], for the Pods that exist too, and settles. Later forks begin with the new rules.
func (c *Cluster) SetPodRules(t testing.TB, rules ...PodRule) {
	t.Helper()
	must(t, c.setPodRules(rules))
}

func (c *Cluster) setPodRules(rules []PodRule) error {
	return c.call(http.MethodPost, "podrules", map[string][]PodRule{"rules": rules}, nil)
}

// StopNode has a simulated node, such as "node-1", go away, and settles. It is then not ready and tainted as
// unreachable, and its Pods are not ready. They are evicted when the clock has passed their toleration,
// which is five minutes by default, and are terminating until the node returns.
func (c *Cluster) StopNode(t testing.TB, name string) {
	t.Helper()
	must(t, c.call(http.MethodPost, "nodes", map[string]any{"name": name, "stopped": true}, nil))
}

// StartNode has a simulated node return that was stopped or deleted, and settles.
func (c *Cluster) StartNode(t testing.TB, name string) {
	t.Helper()
	must(t, c.call(http.MethodPost, "nodes", map[string]any{"name": name, "stopped": false}, nil))
}
