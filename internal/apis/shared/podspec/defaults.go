package podspec

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/volume"
)

// DefaultTemplate fills in what a pod template leaves out.
func (r Rules) DefaultTemplate(template *corev1.PodTemplateSpec) {
	dropRetiredAnnotations(template.Annotations)
	r.defaultSpec(&template.Spec)
}

// DefaultPod fills in a pod's spec, which has more defaults than a template's.
func (r Rules) DefaultPod(pod *corev1.Pod) {
	spec := &pod.Spec
	dropRetiredAnnotations(pod.Annotations)
	for c := range Lasting(spec) {
		requestLimits(&c.Resources, func(corev1.ResourceName) bool { return true })
		if spec.HostNetwork {
			for i := range c.Ports {
				c.Ports[i].HostPort = cmp.Or(c.Ports[i].HostPort, c.Ports[i].ContainerPort)
			}
		}
	}
	if HasPodResources(spec) && r.Level.Enabled("PodLevelResources") && !r.Level.Enabled("PodLevelResourcesFixDefaulting") {
		defaultPodResources(pod)
	}
	if spec.EnableServiceLinks == nil {
		spec.EnableServiceLinks = ptr.To(corev1.DefaultEnableServiceLinks)
	}
	r.defaultSpec(spec)
	if *spec.TerminationGracePeriodSeconds < 0 {
		spec.TerminationGracePeriodSeconds = ptr.To[int64](1)
	}
}

// dropRetiredAnnotations removes what stood for init containers before they had a field.
func dropRetiredAnnotations(annotations map[string]string) {
	delete(annotations, "pod.alpha.kubernetes.io/init-containers")
	delete(annotations, "pod.alpha.kubernetes.io/init-container-statuses")
	delete(annotations, "pod.beta.kubernetes.io/init-containers")
	delete(annotations, "pod.beta.kubernetes.io/init-container-statuses")
}

func (r Rules) defaultSpec(spec *corev1.PodSpec) {
	spec.DNSPolicy = cmp.Or(spec.DNSPolicy, corev1.DNSClusterFirst)
	spec.RestartPolicy = cmp.Or(spec.RestartPolicy, corev1.RestartPolicyAlways)
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	if spec.SecurityContext == nil {
		spec.SecurityContext = &corev1.PodSecurityContext{}
	}
	if spec.TerminationGracePeriodSeconds == nil {
		spec.TerminationGracePeriodSeconds = ptr.To[int64](corev1.DefaultTerminationGracePeriodSeconds)
	}
	for i := range spec.Volumes {
		volume.DefaultSource(&spec.Volumes[i].VolumeSource)
		if image := spec.Volumes[i].Image; image != nil && image.PullPolicy == "" && r.Level.Enabled("ImageVolume") {
			image.PullPolicy = defaultPullPolicy(image.Reference)
		}
	}
	for _, c := range Containers(spec) {
		defaultContainer(c)
	}
	volume.RoundUp(spec.Overhead)
	RoundRequirements(spec.Resources)
}

func defaultContainer(c *corev1.Container) {
	if c.ImagePullPolicy == "" {
		c.ImagePullPolicy = defaultPullPolicy(c.Image)
	}
	c.TerminationMessagePath = cmp.Or(c.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	for i := range c.Ports {
		c.Ports[i].Protocol = cmp.Or(c.Ports[i].Protocol, corev1.ProtocolTCP)
	}
	for i := range c.Env {
		defaultEnvSource(c.Env[i].ValueFrom)
	}
	RoundRequirements(&c.Resources)
	defaultProbe(c.LivenessProbe)
	defaultProbe(c.ReadinessProbe)
	defaultProbe(c.StartupProbe)
	if c.Lifecycle != nil {
		for _, hook := range [...]*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				defaultHTTPGet(hook.HTTPGet)
			}
		}
	}
}

func defaultPullPolicy(image string) corev1.PullPolicy {
	if isLatest(image) {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

func defaultEnvSource(from *corev1.EnvVarSource) {
	if from == nil {
		return
	}
	volume.DefaultFieldRef(from.FieldRef)
	if from.FileKeyRef != nil && from.FileKeyRef.Optional == nil {
		from.FileKeyRef.Optional = ptr.To(false)
	}
}

func defaultProbe(probe *corev1.Probe) {
	if probe == nil {
		return
	}
	probe.TimeoutSeconds = cmp.Or(probe.TimeoutSeconds, 1)
	probe.PeriodSeconds = cmp.Or(probe.PeriodSeconds, 10)
	probe.SuccessThreshold = cmp.Or(probe.SuccessThreshold, 1)
	probe.FailureThreshold = cmp.Or(probe.FailureThreshold, 3)
	defaultHTTPGet(probe.HTTPGet)
	if probe.GRPC != nil && probe.GRPC.Service == nil {
		probe.GRPC.Service = ptr.To("")
	}
}

func defaultHTTPGet(get *corev1.HTTPGetAction) {
	if get != nil {
		get.Path = cmp.Or(get.Path, "/")
		get.Scheme = cmp.Or(get.Scheme, corev1.URISchemeHTTP)
	}
}

// requestLimits makes each chosen limit the request too, where there is none.
func requestLimits(resources *corev1.ResourceRequirements, chosen func(corev1.ResourceName) bool) {
	for name, limit := range resources.Limits {
		if chosen(name) {
			Offer(&resources.Requests, name, limit)
		}
	}
}

// Offer puts an amount in a list that has none for the resource, and reports whether it did.
func Offer(list *corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) bool {
	if _, taken := (*list)[name]; taken {
		return false
	}
	if *list == nil {
		*list = corev1.ResourceList{}
	}
	(*list)[name] = amount.DeepCopy()
	return true
}

// RoundRequirements rounds limits and requests, if there are any, up to thousandths.
func RoundRequirements(resources *corev1.ResourceRequirements) {
	if resources != nil {
		volume.RoundUp(resources.Limits, resources.Requests)
	}
}
