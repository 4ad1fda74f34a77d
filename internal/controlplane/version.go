package controlplane

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strconv"

	"k8s.io/apimachinery/pkg/version"

	"github.com/keelson/keelson/internal/level"
)

// Version returns what /version says. The name is build metadata, and not a
// pre-release, so that constraints such as a Helm chart's kubeVersion hold.
func Version(l level.Level) version.Info {
	minor := func(release level.Release) string { return strconv.Itoa(int(release)) }
	binary := l.BinaryRelease()
	info := version.Info{
		Major: "1", Minor: minor(binary), EmulationMajor: "1", EmulationMinor: minor(l.Release()),
		MinCompatibilityMajor: "1", MinCompatibilityMinor: minor(l.MinCompatible()),
		GitVersion: fmt.Sprintf("v%s.%d+keelson", binary, binary.Patch()),
		BuildDate:  "1970-01-01T00:00:00Z",
		GoVersion:  runtime.Version(), Compiler: runtime.Compiler, Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
	if build, found := debug.ReadBuildInfo(); found {
		for _, setting := range build.Settings {
			switch setting.Key {
			case "vcs.revision":
				info.GitCommit = setting.Value
			case "vcs.time":
				info.BuildDate = setting.Value
			case "vcs.modified":
				info.GitTreeState = map[string]string{"true": "dirty", "false": "clean"}[setting.Value]
			}
		}
	}
	return info
}
