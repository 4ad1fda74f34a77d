package controlplane

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
)

// servedBy returns which resources are served, by the settings of --runtime-config. The most specific key
// for a resource decides. With onlyOwn, none but a program's own kinds is.
func servedBy(l level.Level, settings map[string]string, resources []*resource.Resource, onlyOwn bool) (func(*resource.Resource) bool, error) {
	switches := map[string]bool{}
	for key, text := range settings {
		on, err := strconv.ParseBool(cmp.Or(text, "true"))
		if err != nil {
			return nil, fmt.Errorf("--runtime-config: %s=%s: the value must be true or false", key, text)
		}
		key = canonicalKey(key)
		matches := func(key string) bool {
			return slices.ContainsFunc(resources, func(res *resource.Resource) bool {
				// A version whose gate is off may be switched on, and then serves nothing.
				return l.Has(level.Span{Since: res.Span.Since, Until: res.Span.Until}) && slices.Contains(switchKeys(res), key)
			})
		}
		group, version, _ := strings.Cut(key, "/")
		// Switching off a version that only kube-apiserver has is already done.
		absentVersion := key == "api/alpha" || key == "api/beta" ||
			matches(group) && (strings.Contains(version, "alpha") || strings.Contains(version, "beta"))
		if !matches(key) && (on || !absentVersion) {
			return nil, fmt.Errorf("--runtime-config: keelson does not serve %s at Kubernetes %s: remove it, or check its spelling", key, l.Release())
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
		return !isBeta(res)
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

// isBeta reports whether a resource is in a built-in version that is off unless it is asked for.
func isBeta(res *resource.Resource) bool {
	return res.HasGeneratedSchema() && strings.Contains(res.GroupVersion.Version, "beta")
}

// switchKeys returns the keys that apply to a resource, the most specific first.
func switchKeys(res *resource.Resource) []string {
	version := res.GroupVersion.Group + "/" + res.GroupVersion.Version
	if isBeta(res) {
		return []string{version + "/" + res.Plural, version, "api/beta", "api/all"}
	}
	return []string{version + "/" + res.Plural, version, res.GroupVersion.Group, "api/ga", "api/all"}
}

// warnOfUnserved says what api/all=true or api/beta=true would switch on in kube-apiserver, and does not here.
func warnOfUnserved(l level.Level, settings map[string]string, resources []*resource.Resource, log *slog.Logger) {
	asks := func(key string) bool {
		text, given := settings[key]
		on, _ := strconv.ParseBool(cmp.Or(text, "true")) // servedBy has refused what is neither
		return given && on
	}
	if !asks("api/all") && !asks("api/beta") {
		return
	}
	served := sets.New[string]()
	for _, res := range resources {
		if isBeta(res) && l.Has(res.Span) {
			served.Insert(res.GroupVersion.String())
		}
	}
	details := []any{"beta", sets.List(served)}
	// Which versions those are is known only of the release that kube-apiserver has been asked about.
	if !l.AtLeast(35) {
		theirs := sets.New("admissionregistration.k8s.io/v1beta1", "coordination.k8s.io/v1beta1", "networking.k8s.io/v1beta1",
			"resource.k8s.io/v1beta1", "resource.k8s.io/v1beta2", "storage.k8s.io/v1beta1")
		if asks("api/all") {
			theirs.Insert("admissionregistration.k8s.io/v1alpha1", "coordination.k8s.io/v1alpha2", "internal.apiserver.k8s.io/v1alpha1",
				"resource.k8s.io/v1alpha3", "storage.k8s.io/v1alpha1")
		}
		details = append(details, "unserved", sets.List(theirs.Difference(served)))
	}
	log.Warn("--runtime-config asks for more than keelson serves, which is no alpha version and only some beta ones", details...)
}
