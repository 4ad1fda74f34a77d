package podspec

import (
	// A digest is valid only if its algorithm is linked.
	_ "crypto/sha256"
	_ "crypto/sha512"
	"strings"

	"github.com/distribution/reference"
)

// isLatest reports whether image is a well-formed reference to the tag "latest", named or implied.
func isLatest(image string) bool {
	// Most images have another tag, and parsing costs as much as all of a container's other defaults.
	last := image[strings.LastIndexByte(image, '/')+1:]
	if strings.Contains(last, ":") && !strings.Contains(last, ":latest") {
		return false
	}
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return false
	}
	tagged, hasTag := reference.TagNameOnly(named).(reference.Tagged)
	return hasTag && tagged.Tag() == "latest"
}
