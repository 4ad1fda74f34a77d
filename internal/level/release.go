package level

import (
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"
)

// A Release is a minor release of Kubernetes 1, so Release(36) is 1.36.
type Release int

// Default is served unless another release is chosen. Programs rely on it, so it never changes.
const Default Release = 34

//go:embed releases.txt
var releasesFile string

// patches has the patch of each release.
var patches = sync.OnceValue(func() map[Release]uint {
	patches := map[Release]uint{}
	for _, words := range dataLines(releasesFile) {
		parsed := version.MustParseSemantic(words[0])
		patches[Release(parsed.Minor())] = parsed.Patch()
	}
	return patches
})

// dataLines returns the words of each line that is not a comment.
func dataLines(file string) [][]string {
	var lines [][]string
	for line := range strings.Lines(file) {
		if !strings.HasPrefix(line, "#") {
			lines = append(lines, strings.Fields(line))
		}
	}
	return lines
}

// Releases returns the releases that can be served, oldest first.
func Releases() []Release { return slices.Sorted(maps.Keys(patches())) }

// Latest returns the newest release.
func Latest() Release { return slices.Max(Releases()) }

// ErrUnknownRelease is in the error about a release that cannot be served.
var ErrUnknownRelease = errors.New("keelson does not serve Kubernetes")

// ParseRelease reads "1.37", "v1.37.2", "1.37.x" or "latest". A patch is ignored, since each release is served at one.
func ParseRelease(text string) (Release, error) {
	text = strings.TrimSpace(text)
	if text == "latest" {
		return Latest(), nil
	}
	if match := regexp.MustCompile(`^v?1\.([1-9]\d)(\.(\d+|x|\*))?$`).FindStringSubmatch(text); match != nil {
		minor, _ := strconv.Atoi(match[1]) // two digits
		if Release(minor).served() {
			return Release(minor), nil
		}
	}
	return 0, fmt.Errorf("%w %q: choose %s or latest", ErrUnknownRelease, text, ListReleases())
}

// ListReleases returns the releases for a message, as in "1.34, 1.35".
func ListReleases() string {
	var names []string
	for _, release := range Releases() {
		names = append(names, release.String())
	}
	return strings.Join(names, ", ")
}

func (r Release) served() bool {
	_, found := patches()[r]
	return found
}

// String returns the release as in "1.36".
func (r Release) String() string { return "1." + strconv.Itoa(int(r)) }

// Patch returns the patch release that is served.
func (r Release) Patch() uint { return patches()[r] }

// Version returns the release as Kubernetes' libraries take it.
func (r Release) Version() *version.Version { return version.MajorMinor(1, uint(r)) }
