package podspec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/resource/validation"
)

// WarnTemplate returns the warnings about the pod template at a dotted path.
func WarnTemplate(path string, template *corev1.PodTemplateSpec) []string {
	w := warner{root: path + ".", meta: &template.ObjectMeta, spec: &template.Spec}
	return w.all()
}

// WarnPod returns the warnings about a pod's annotations and spec.
func WarnPod(pod *corev1.Pod) []string {
	w := warner{meta: &pod.ObjectMeta, spec: &pod.Spec}
	return w.all()
}

// WarnName warns about a name that pods' names or hostnames will be made from.
func WarnName(consequence, name string) []string {
	if complaints := validation.LabelName(name, false); len(complaints) > 0 {
		return []string{fmt.Sprintf("metadata.name: this is used in %s, which can result in surprising behavior; "+
			"a DNS label is recommended: %v", consequence, complaints)}
	}
	return nil
}

type warner struct {
	// root is what comes before "spec" or "metadata" in a path.
	root     string
	meta     *metav1.ObjectMeta
	spec     *corev1.PodSpec
	warnings []string
}

// warn adds a warning, which begins with a path below the root.
func (w *warner) warn(format string, args ...any) {
	w.warnings = append(w.warnings, w.root+fmt.Sprintf(format, args...))
}

func (w *warner) all() []string {
	w.scheduling()
	w.volumes()
	w.repeats()
	w.annotations()
	for place, c := range Containers(w.spec) {
		w.fractionalBytes(place, "limits", c.Resources.Limits)
		w.fractionalBytes(place, "requests", c.Resources.Requests)
		w.hiddenVariables(place, c.Env)
	}
	w.ports()
	if seconds := w.spec.TerminationGracePeriodSeconds; seconds != nil && *seconds < 0 {
		w.warn("spec.terminationGracePeriodSeconds: must be >= 0; negative values are invalid and will be treated as 1")
	}
	eachPodAffinityTerm(w.spec.Affinity, func(path string, term *corev1.PodAffinityTerm) {
		if term.LabelSelector == nil {
			w.warn("spec.affinity.%s.labelSelector: a null labelSelector results in matching no pod", path)
		}
	})
	w.addresses()
	return w.warnings
}

func (w *warner) scheduling() {
	for key := range w.spec.NodeSelector {
		if advice := deprecatedNodeLabel(key); advice != "" {
			w.warn("spec.nodeSelector[%s]: %s", key, advice)
		}
	}
	if w.spec.Affinity != nil && w.spec.Affinity.NodeAffinity != nil {
		affinity := w.spec.Affinity.NodeAffinity
		if selector := affinity.RequiredDuringSchedulingIgnoredDuringExecution; selector != nil {
			for i, term := range selector.NodeSelectorTerms {
				w.nodeTerm(fmt.Sprintf("%s.nodeSelectorTerms[%d]", requiredTerms, i), term, false)
			}
		}
		for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
			w.nodeTerm(fmt.Sprintf("%s[%d].preference", preferredTerms, i), term.Preference, true)
		}
	}
	for i, constraint := range w.spec.TopologySpreadConstraints {
		if advice := deprecatedNodeLabel(constraint.TopologyKey); advice != "" {
			w.warn("spec.topologySpreadConstraints[%d].topologyKey: %s is %s", i, constraint.TopologyKey, advice)
		}
		if constraint.LabelSelector == nil {
			w.warn("spec.topologySpreadConstraints[%d].labelSelector: a null labelSelector results in matching no pod", i)
		}
	}
}

func (w *warner) nodeTerm(path string, term corev1.NodeSelectorTerm, checkValues bool) {
	for i, expression := range term.MatchExpressions {
		if advice := deprecatedNodeLabel(expression.Key); advice != "" {
			w.warn("spec.affinity.nodeAffinity.%s.matchExpressions[%d].key: %s is %s", path, i, expression.Key, advice)
		}
		for j, value := range expression.Values {
			if !checkValues {
				break
			}
			for _, complaint := range utilvalidation.IsValidLabelValue(value) {
				w.warn("spec.affinity.nodeAffinity.%s.matchExpressions[%d].values[%d]: %s is invalid, %s", path, i, j, value, complaint)
			}
		}
	}
}

func (w *warner) volumes() {
	for i := range w.spec.Volumes {
		source := &w.spec.Volumes[i].VolumeSource
		for _, retired := range [...]struct {
			use
			fate string
		}{
			{use{"photonPersistentDisk", source.PhotonPersistentDisk != nil}, "v1.11, non-functional in v1.16+"},
			{use{"gitRepo", source.GitRepo != nil}, "v1.11, and disabled by default in v1.33+"},
			{use{"scaleIO", source.ScaleIO != nil}, "v1.16, non-functional in v1.22+"},
			{use{"flocker", source.Flocker != nil}, "v1.22, non-functional in v1.25+"},
			{use{"storageOS", source.StorageOS != nil}, "v1.22, non-functional in v1.25+"},
			{use{"quobyte", source.Quobyte != nil}, "v1.22, non-functional in v1.25+"},
			{use{"glusterfs", source.Glusterfs != nil}, "v1.25, non-functional in v1.26+"},
			{use{"cephfs", source.CephFS != nil}, "v1.28, non-functional in v1.31+"},
			{use{"rbd", source.RBD != nil}, "v1.28, non-functional in v1.31+"},
		} {
			if retired.set {
				w.warn("spec.volumes[%d].%s: deprecated in %s", i, retired.name, retired.fate)
			}
		}
		if source.Ephemeral != nil && source.Ephemeral.VolumeClaimTemplate != nil {
			path := fmt.Sprintf("%sspec.volumes[%d].ephemeral.volumeClaimTemplate.spec", w.root, i)
			w.warnings = append(w.warnings, volume.WarnClaimSpec(field.NewPath(path), &source.Ephemeral.VolumeClaimTemplate.Spec)...)
		}
	}
	for i := range w.spec.Volumes {
		w.warnings = append(w.warnings, overlappingFiles(&w.spec.Volumes[i])...)
	}
}

// repeats warns about lists whose keys should be unique and are not required to be.
func (w *warner) repeats() {
	var addresses, secrets set[string]
	for i, alias := range w.spec.HostAliases {
		if !addresses.add(alias.IP) {
			w.warn("spec.hostAliases[%d].ip: duplicate ip %q", i, alias.IP)
		}
	}
	for i, secret := range w.spec.ImagePullSecrets {
		if !secrets.add(secret.Name) {
			w.warn("spec.imagePullSecrets[%d].name: duplicate name %q", i, secret.Name)
		}
	}
	for i, secret := range w.spec.ImagePullSecrets {
		if secret.Name == "" {
			w.warn(`spec.imagePullSecrets[%d].name: invalid empty name ""`, i)
		}
	}
}

func (w *warner) annotations() {
	annotations := w.meta.Annotations
	if len(annotations) == 0 {
		return
	}
	note := func(key, advice string) {
		if _, found := annotations[key]; found {
			w.warn("metadata.annotations[%s]: %s", key, advice)
		}
	}
	note("scheduler.alpha.kubernetes.io/critical-pod", `non-functional in v1.16+; use the "priorityClassName" field instead`)
	note("security.alpha.kubernetes.io/sysctls", `non-functional in v1.11+; use the "sysctls" field instead`)
	note("security.alpha.kubernetes.io/unsafe-sysctls", `non-functional in v1.11+; use the "sysctls" field instead`)
	const useSeccomp = `non-functional in v1.27+; use the "seccompProfile" field instead`
	if s := w.spec.SecurityContext; s == nil || s.SeccompProfile == nil {
		note(corev1.SeccompPodAnnotationKey, useSeccomp)
	}
	for _, c := range Containers(w.spec) {
		if s := c.SecurityContext; s == nil || s.SeccompProfile == nil {
			note(corev1.SeccompContainerAnnotationKeyPrefix+c.Name, useSeccomp)
		}
		// This is for templates. AdoptAppArmorAnnotations warns about the annotations of a pod.
		if w.root != "" && ownAppArmor(c) == nil {
			shared := podAppArmor(w.spec)
			if shared == nil || !validation.Equal(shared, appArmorFromAnnotation(annotations[AppArmorPrefix+c.Name])) {
				note(AppArmorPrefix+c.Name, useAppArmorField)
			}
		}
	}
}

func (w *warner) fractionalBytes(place Place, list string, amounts corev1.ResourceList) {
	for _, name := range [...]corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceEphemeralStorage} {
		if amount, found := amounts[name]; found && amount.MilliValue()%1000 != 0 {
			w.warn("spec.%s[%d].resources.%s[%s]: fractional byte value %q is invalid, must be an integer",
				place.List, place.Index, list, name, amount.String())
		}
	}
}

// hiddenVariables warns about a variable that is set again, unless the new value builds on the old.
func (w *warner) hiddenVariables(place Place, env []corev1.EnvVar) {
	var names set[string]
	for i, variable := range env {
		if names.add(variable.Name) {
			continue
		}
		if reference := "$(" + variable.Name + ")"; variable.Value == reference || !strings.Contains(variable.Value, reference) {
			w.warn("spec.%s[%d].env[%d]: hides previous definition of %q, which may be dropped when using apply",
				place.List, place.Index, i, variable.Name)
		}
	}
}

// hasPlainPorts reports whether a spec has few ports, each with a number and name of its own and no address.
func hasPlainPorts(spec *corev1.PodSpec) bool {
	seen := make([]*corev1.ContainerPort, 0, 16)
	for _, c := range Containers(spec) {
		for i := range c.Ports {
			port := &c.Ports[i]
			clashes := func(other *corev1.ContainerPort) bool {
				return other.ContainerPort == port.ContainerPort || port.Name != "" && other.Name == port.Name
			}
			if port.HostIP != "" || len(seen) == cap(seen) || slices.ContainsFunc(seen, clashes) {
				return false
			}
			seen = append(seen, port)
		}
	}
	return true
}

func (w *warner) ports() {
	if hasPlainPorts(w.spec) {
		return
	}
	type listener struct {
		corev1.ContainerPort
		place Place
		index int
	}
	path := func(l listener) string {
		return fmt.Sprintf("spec.%s[%d].ports[%d]", l.place.List, l.place.Index, l.index)
	}
	type number struct {
		port     int32
		protocol corev1.Protocol
	}
	byNumber, byName := map[number][]listener{}, map[string]listener{}
	for place, c := range Containers(w.spec) {
		for i, port := range c.Ports {
			this, key := listener{port, place, i}, number{port.ContainerPort, port.Protocol}
			if port.HostIP != "" && port.HostPort == 0 {
				w.warn("%s: hostIP set without hostPort: %s", path(this), describePort(port))
			}
			for _, other := range byNumber[key] {
				switch {
				case len(w.warnings) > maxWarnings:
				case port.HostIP == other.HostIP && port.HostPort == other.HostPort:
					w.warn("%s: duplicate port definition with %s", path(this), w.root+path(other))
				case port.HostPort == 0 || other.HostPort == 0:
					w.warn("%s: overlapping port definition with %s", path(this), w.root+path(other))
				case port.HostPort == other.HostPort && (port.HostIP == "") != (other.HostIP == ""):
					w.warn("%s: dangerously ambiguous port definition with %s", path(this), w.root+path(other))
				}
			}
			if len(byNumber[key]) < maxWarnings {
				byNumber[key] = append(byNumber[key], this)
			}
			if other, taken := byName[port.Name]; taken {
				w.warn("%s: duplicate port name %q with %s, services and probes that select ports by name will use %[3]s",
					path(this), port.Name, w.root+path(other))
			} else if port.Name != "" {
				byName[port.Name] = this
			}
		}
	}
}

// maxWarnings bounds the warnings that compare pairs, which could be as many as the square of a pod's size.
const maxWarnings = 256

func describePort(p corev1.ContainerPort) string {
	return fmt.Sprintf("{Name:%s HostPort:%d ContainerPort:%d Protocol:%s HostIP:%s}",
		p.Name, p.HostPort, p.ContainerPort, cmp.Or(p.Protocol, corev1.ProtocolTCP), p.HostIP)
}

func (w *warner) addresses() {
	if config := w.spec.DNSConfig; config != nil {
		for i, server := range config.Nameservers {
			w.warnings = append(w.warnings, validation.WarnIP(field.NewPath(w.root+"spec.dnsConfig.nameservers").Index(i), server)...)
		}
	}
	for i, alias := range w.spec.HostAliases {
		w.warnings = append(w.warnings, validation.WarnIP(field.NewPath(w.root+"spec.hostAliases").Index(i).Child("ip"), alias.IP)...)
	}
}

// deprecatedNodeLabel returns what to say about a label that nodes no longer get, or nothing.
func deprecatedNodeLabel(key string) string {
	switch key {
	case "beta.kubernetes.io/arch":
		return `deprecated since v1.14; use "kubernetes.io/arch" instead`
	case "beta.kubernetes.io/os":
		return `deprecated since v1.14; use "kubernetes.io/os" instead`
	case corev1.LabelFailureDomainBetaRegion:
		return `deprecated since v1.17; use "topology.kubernetes.io/region" instead`
	case corev1.LabelFailureDomainBetaZone:
		return `deprecated since v1.17; use "topology.kubernetes.io/zone" instead`
	case corev1.LabelInstanceType:
		return `deprecated since v1.17; use "node.kubernetes.io/instance-type" instead`
	case "node-role.kubernetes.io/master":
		return `use "node-role.kubernetes.io/control-plane" instead`
	}
	return ""
}
