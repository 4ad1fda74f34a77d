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
func Version() version.Info {
	major, minor := strconv.Itoa(level.Major), strconv.Itoa(level.Minor)
	info := version.Info{
		Major: major, Minor: minor, EmulationMajor: major, EmulationMinor: minor,
		MinCompatibilityMajor: major, MinCompatibilityMinor: strconv.Itoa(level.Minor - 1),
		GitVersion: fmt.Sprintf("v%s.%s.%d+keelson", major, minor, level.Patch),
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
