package keelson

import "github.com/keelson/keelson/internal/controllers/simulate/rules"

// A PodRule says what becomes of some Pods on simulated nodes: see docs/simulation.md.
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

func (o Options) podRules() (all []rules.Rule, _ error) {
	for _, rule := range o.PodRules {
		all = append(all, rules.Rule(rule))
	}
	return all, rules.Check(all)
}
