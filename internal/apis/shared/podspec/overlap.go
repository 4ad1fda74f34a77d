package podspec

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// A file is a path that a volume provides. In a projected volume it names its source too.
type file struct{ path, source string }

func (f file) String() string {
	if f.source == "" {
		return fmt.Sprintf("%q", f.path)
	}
	return fmt.Sprintf("%q (%s)", f.path, f.source)
}

// overlappingFiles warns about files of a volume that have the same path, or of which one is inside another.
func overlappingFiles(vol *corev1.Volume) []string {
	o := overlaps{volume: vol.Name}
	switch {
	case vol.ConfigMap != nil && len(vol.ConfigMap.Items) > 1:
		o.origin = fmt.Sprintf("ConfigMap %q", vol.ConfigMap.Name)
		o.addKeys("", vol.ConfigMap.Items)
	case vol.Secret != nil && len(vol.Secret.Items) > 1:
		o.origin = fmt.Sprintf("Secret %q", vol.Secret.SecretName)
		o.addKeys("", vol.Secret.Items)
	case vol.DownwardAPI != nil:
		o.origin = "DownwardAPI"
		o.addFields("", vol.DownwardAPI.Items)
	case vol.Projected != nil:
		o.origin = "Projected"
		for i := range vol.Projected.Sources {
			o.addProjection(&vol.Projected.Sources[i])
		}
	}
	return o.warnings
}

type overlaps struct {
	volume, origin string
	files          []file
	warnings       []string
}

func (o *overlaps) addProjection(source *corev1.VolumeProjection) {
	switch {
	case source.ConfigMap != nil:
		o.addKeys(`ConfigMap "`+source.ConfigMap.Name+`"`, source.ConfigMap.Items)
	case source.Secret != nil:
		o.addKeys(`Secret "`+source.Secret.Name+`"`, source.Secret.Items)
	case source.DownwardAPI != nil:
		o.addFields("DownwardAPI", source.DownwardAPI.Items)
	case source.ServiceAccountToken != nil:
		o.add(file{source.ServiceAccountToken.Path, "ServiceAccountToken"})
	case source.ClusterTrustBundle != nil:
		bundle := source.ClusterTrustBundle
		name := ptr.Deref(cmp.Or(bundle.Name, bundle.SignerName), "")
		o.add(file{bundle.Path, `ClusterTrustBundle "` + name + `"`})
	case source.PodCertificate != nil:
		o.add(file{source.PodCertificate.CertificateChainPath, "PodCertificate chain"})
		o.add(file{source.PodCertificate.KeyPath, "PodCertificate key"})
		o.add(file{source.PodCertificate.CredentialBundlePath, "PodCertificate credential bundle"})
	case *source == corev1.VolumeProjection{}:
		o.warnings = append(o.warnings, fmt.Sprintf("volume %q (Projected) has no sources provided", o.volume))
	}
}

func (o *overlaps) addKeys(source string, items []corev1.KeyToPath) {
	for _, item := range items {
		o.add(file{item.Path, source})
	}
}

func (o *overlaps) addFields(source string, items []corev1.DownwardAPIVolumeFile) {
	for _, item := range items {
		o.add(file{item.Path, source})
	}
}

func (o *overlaps) add(next file) {
	next.path = strings.TrimRight(next.path, "/")
	if next.path == "" {
		return
	}
	for _, earlier := range o.files {
		if len(o.warnings) < maxWarnings && (contains(earlier.path, next.path) || contains(next.path, earlier.path)) {
			o.warnings = append(o.warnings, fmt.Sprintf("volume %q (%s): overlapping paths: %v with %v", o.volume, o.origin, next, earlier))
		}
	}
	o.files = append(o.files, next)
}

// contains reports whether path is dir or lies below it.
func contains(dir, path string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && (rest == "" || rest[0] == '/')
}
