package podsecurity

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/metrics"
	"github.com/keelson/keelson/internal/resource"
)

type series struct {
	*metrics.Metrics
	release level.Release
}

func writeOf(a *resource.Attributes) metrics.PodWrite {
	write := metrics.PodWrite{Operation: "create", Resource: "controller", Subresource: a.Resource.Subresource}
	if a.Operation == resource.Updating {
		write.Operation = "update"
	}
	if _, isPod := a.Object.(*corev1.Pod); isPod {
		write.Resource = "pod"
	}
	return write
}

// evaluated counts a verdict. A namespace's label may name any version, so all after the release are "future".
func (s series) evaluated(a *resource.Attributes, mode string, standard api.LevelVersion, decision string) {
	version := "future"
	switch {
	case standard.Version.Latest(), standard.Level == api.LevelPrivileged:
		version = api.VersionLatest
	case standard.Version.Minor() <= int(s.release):
		version = standard.Version.String()
	}
	s.PodEvaluated(metrics.PodEvaluation{PodWrite: writeOf(a), Decision: decision, Mode: mode, Level: string(standard.Level), Version: version})
}
