package controlplane

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/keelson/keelson/internal/resource"
)

// servedBy returns which resources are served, by the settings of --runtime-config. The most specific key
// for a resource decides. With onlyOwn, none but a program's own kinds is.
func servedBy(settings map[string]string, resources []*resource.Resource, onlyOwn bool) (func(*resource.Resource) bool, error) {
	switches := map[string]bool{}
	for key, text := range settings {
		on, err := strconv.ParseBool(cmp.Or(text, "true"))
		if err != nil {
			return nil, fmt.Errorf("--runtime-config: %s=%s: the value must be true or false", key, text)
		}
		key = canonicalKey(key)
		matches := func(key string) bool {
			return slices.ContainsFunc(resources, func(res *resource.Resource) bool { return slices.Contains(switchKeys(res), key) })
		}
		group, version, _ := strings.Cut(key, "/")
		// Switching off a version that only kube-apiserver has is already done.
		absentVersion := key == "api/alpha" || key == "api/beta" ||
			matches(group) && (strings.Contains(version, "alpha") || strings.Contains(version, "beta"))
		if !matches(key) && (on || !absentVersion) {
			return nil, fmt.Errorf("--runtime-config: keelson does not serve %s: remove it, or check its spelling", key)
		}
		switches[key] = on
	}
	return func(res *resource.Resource) bool {
		if onlyOwn && res.HasGeneratedSchema() {
			return false
		}
		if len(switches) > 0 {
			for _, key := range switchKeys(res) {
				if on, found := switches[key]; found {
					return on
				}
			}
		}
		return true
	}, nil
}

// canonicalKey gives the core group's several spellings one form: "/v1".
func canonicalKey(key string) string {
	if key == "api/legacy" {
		return "/v1"
	}
	for _, spelling := range []string{"api/v1", "v1"} {
		if rest, found := strings.CutPrefix(key, spelling); found && (rest == "" || rest[0] == '/') {
			return "/v1" + rest
		}
	}
	return key
}

// switchKeys returns the keys that apply to a resource, the most specific first.
func switchKeys(res *resource.Resource) []string {
	version := res.GroupVersion.Group + "/" + res.GroupVersion.Version
	return []string{version + "/" + res.Plural, version, res.GroupVersion.Group, "api/ga", "api/all"}
}
