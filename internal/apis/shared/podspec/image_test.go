package podspec

import (
	"strings"
	"testing"
)

func TestIsLatest(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for image, want := range map[string]bool{
		"nginx": true, "nginx:latest": true, "localhost:5000/a/b": true, "nginx:latest" + digest: true,
		"nginx:1.27": false, "nginx:latest-alpine": false, "nginx" + digest: false, "localhost:5000": false,
		"": false, "Nginx": false, " nginx": false, "nginx:latest@sha256:abc": false, strings.Repeat("a", 64): false,
	} {
		if got := isLatest(image); got != want {
			t.Errorf("%q: got %t, want %t", image, got, want)
		}
	}
}
