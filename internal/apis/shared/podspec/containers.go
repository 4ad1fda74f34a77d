package podspec

import (
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/resource/validation"
)

func (v *validator) containers(f validation.Field) {
	var names set[string]
	v.mainContainers(f.Child(MainList), &names)
	for i := range v.spec.InitContainers {
		v.initContainer(f.Child(InitList), i, &names)
	}
	if len(v.spec.EphemeralContainers) > 0 {
		v.ephemeralContainers(f.Child(EphemeralList), &names)
	}
}

func (v *validator) mainContainers(list validation.Field, names *set[string]) {
	if len(v.spec.Containers) == 0 {
		list.Required("")
	}
	for i := range v.spec.Containers {
		f, c := list.Index(i), &v.spec.Containers[i]
		v.container(f, c)
		if !names.add(c.Name) {
			f.Child("name").Duplicate(c.Name)
		}
		v.probesAndHooks(f, c)
		v.restarts(f, c)
	}
	hostPortsAreFree(list, v.spec.Containers)
}

func (v *validator) initContainer(list validation.Field, i int, names *set[string]) {
	f, c := list.Index(i), &v.spec.InitContainers[i]
	v.container(f, c)
	v.initRestarts(f, c)
	if !names.add(c.Name) && c.Name != "" {
		f.Child("name").Duplicate(c.Name)
	}
	// Init containers run one at a time, so each has the host's ports to itself.
	hostPortsAreFree(list, v.spec.InitContainers[i:i+1])
	if IsSidecar(c) {
		v.probesAndHooks(f, c)
		return
	}
	forbid(f, "may not be set for init containers without restartPolicy=Always",
		use{"lifecycle", c.Lifecycle != nil}, use{"livenessProbe", c.LivenessProbe != nil},
		use{"readinessProbe", c.ReadinessProbe != nil}, use{"startupProbe", c.StartupProbe != nil})
	v.resizesInPlace(f, c)
}

func (v *validator) ephemeralContainers(list validation.Field, names *set[string]) {
	var targets set[string]
	for c := range Lasting(v.spec) {
		targets.add(c.Name)
	}
	for i := range v.spec.EphemeralContainers {
		f, debug := list.Index(i), &v.spec.EphemeralContainers[i]
		c := (*corev1.Container)(&debug.EphemeralContainerCommon)
		v.container(f, c)
		ImageIsTrimmed(f, c.Image)
		if !names.add(c.Name) {
			f.Child("name").Duplicate(c.Name)
		}
		if target := debug.TargetContainerName; target != "" && !targets.has(target) {
			f.Child("targetContainerName").NotFound(target)
		}
		const detail = "cannot be set for an Ephemeral Container"
		forbid(f, detail,
			use{"ports", c.Ports != nil}, use{"resources", !reflect.ValueOf(c.Resources).IsZero()},
			use{"resizePolicy", c.ResizePolicy != nil}, use{"restartPolicy", c.RestartPolicy != nil},
			use{"restartPolicyRules", c.RestartPolicyRules != nil},
			use{"livenessProbe", c.LivenessProbe != nil}, use{"readinessProbe", c.ReadinessProbe != nil},
			use{"startupProbe", c.StartupProbe != nil}, use{"lifecycle", c.Lifecycle != nil})
		for j, mount := range c.VolumeMounts {
			forbid(f.Child("volumeMounts").Index(j), detail,
				use{"subPath", mount.SubPath != ""}, use{"subPathExpr", mount.SubPathExpr != ""})
		}
	}
}

// A use says whether the named field is set.
type use struct {
	name string
	set  bool
}

// forbid refuses each of the fields that is set.
func forbid(f validation.Field, detail string, fields ...use) {
	for _, field := range fields {
		if field.set {
			f.Child(field.name).Forbidden(detail)
		}
	}
}

// container holds the rules for containers of every list.
func (v *validator) container(f validation.Field, c *corev1.Container) {
	required(f, "name", c.Name, validation.Field.DNSLabel)
	present(f, "image", c.Image)
	choice(f, "terminationMessagePolicy", c.TerminationMessagePolicy,
		corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError)
	ports(f, c.Ports)
	environment(f, c)
	v.mounts(f, c)
	v.devices(f, c)
	choice(f, "imagePullPolicy", c.ImagePullPolicy, corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever)
	if r := &c.Resources; len(r.Limits)+len(r.Requests)+len(r.Claims) > 0 {
		v.requirements(f.Child("resources"), r, ContainerResourceName)
	}
	if len(c.ResizePolicy) > 0 {
		v.resizePolicy(f.Child("resizePolicy"), c.ResizePolicy)
	}
	if c.SecurityContext != nil {
		v.containerSecurity(f.Child("securityContext"), c.SecurityContext)
	}
}

func ports(container validation.Field, ports []corev1.ContainerPort) {
	var names set[string]
	for i, port := range ports {
		f := container.Child("ports").Index(i)
		if port.Name != "" && f.Child("name").PortName(port.Name) && !names.add(port.Name) {
			f.Child("name").Duplicate(port.Name)
		}
		if port.ContainerPort == 0 {
			f.Child("containerPort").Required("")
		} else {
			f.Child("containerPort").Port(port.ContainerPort)
		}
		if port.HostPort != 0 {
			f.Child("hostPort").Port(port.HostPort)
		}
		choice(f, "protocol", port.Protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
	}
}

func hostPortsAreFree(list validation.Field, containers []corev1.Container) {
	var taken set[string]
	for i := range containers {
		for j, port := range containers[i].Ports {
			if port.HostPort == 0 {
				continue
			}
			if address := fmt.Sprintf("%s/%s/%d", port.Protocol, port.HostIP, port.HostPort); !taken.add(address) {
				list.Index(i).Child("ports").Index(j).Child("hostPort").Duplicate(address)
			}
		}
	}
}

// imagesAreTrimmed holds for pods alone: a template may have a placeholder that a controller replaces.
func (v *validator) imagesAreTrimmed(spec validation.Field) {
	for place, c := range Containers(v.spec) {
		if place.List != EphemeralList && c.Image != strings.TrimSpace(c.Image) {
			ImageIsTrimmed(place.In(spec), c.Image)
		}
	}
}

// ImageIsTrimmed requires that the image of a container has no space around it.
func ImageIsTrimmed(container validation.Field, image string) {
	if image != strings.TrimSpace(image) {
		container.Child("image").Invalid(image, "must not have leading or trailing whitespace")
	}
}
