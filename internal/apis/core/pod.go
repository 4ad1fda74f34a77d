package core

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/workload"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type pod = *corev1.Pod

// podRules are the rules of pods and of the core kinds that have a pod template.
type podRules struct{ podspec.Rules }

// PodRules returns the rules for pod specs under these settings.
func (c Config) PodRules() podspec.Rules {
	return podspec.Rules{Level: c.Level, AllowPrivileged: c.AllowPrivileged}
}

func pods(config Config, connections []resource.Connection) *resource.Resource {
	r := podRules{config.PodRules()}
	names := namespaced("Pod", "pods", "po")
	names.Categories = []string{"all"}
	subresources := []resource.Subresource[pod]{podStatus(), r.ephemeralContainers()}
	if config.Level.Enabled("InPlacePodVerticalScaling") {
		subresources = append(subresources, r.resize())
	}
	return resource.Define(resource.Kind[pod]{
		Names: names,
		Default: func(p pod) {
			r.DefaultPod(p)
			defaultPodStatus(&p.Status)
		},
		PrepareCreate:  r.prepareCreate,
		PrepareUpdate:  r.prepareUpdate,
		Generation:     podSpecChanged,
		Validate:       func(f validation.Field, p pod) { r.Pod(f, p, nil) },
		ValidateUpdate: r.validateUpdate,
		Warn:           warnPod,
		ResetFields:    []string{"status"},
		Deletion:       resource.Deletion[pod]{ReturnsObject: true, GracePeriod: podGracePeriod},
		Fields: []resource.Field[pod]{
			{Name: "spec.nodeName", Value: func(p pod) string { return p.Spec.NodeName }},
			{Name: "spec.restartPolicy", Value: func(p pod) string { return string(p.Spec.RestartPolicy) }},
			{Name: "spec.schedulerName", Value: func(p pod) string { return p.Spec.SchedulerName }},
			{Name: "spec.serviceAccountName", Value: func(p pod) string { return p.Spec.ServiceAccountName }},
			{Name: "spec.hostNetwork", Value: func(p pod) string { return strconv.FormatBool(p.Spec.HostNetwork) }},
			{Name: "status.phase", Value: func(p pod) string { return string(p.Status.Phase) }},
			{Name: "status.podIP", Value: func(p pod) string { return p.Status.PodIP }},
			// kube-apiserver accepts this name, and no pod has a value for it.
			{Name: "status.podIPs", Value: func(pod) string { return "" }},
			{Name: "status.nominatedNodeName", Value: func(p pod) string { return p.Status.NominatedNodeName }},
		},
		FieldAliases:  map[string]string{"spec.host": "spec.nodeName"},
		Columns:       podColumns(),
		RowConditions: podRowConditions,
		Connections:   connections,
		Subresources:  subresources,
		Actions:       []*resource.Resource{podBinding(), podEviction()},
	})
}

func podSpecChanged(p, old pod) bool { return !workload.Same(&p.Spec, &old.Spec) }

func (r podRules) prepareCreate(req *resource.Request, p pod) {
	r.CompletePodResources(p)
	// kube-apiserver believes a class that the client has filled in.
	p.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: cmp.Or(p.Status.QOSClass, r.QOSClass(&p.Spec))}
	if len(p.Spec.SchedulingGates) > 0 {
		p.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(req.Registry.Now()),
			Reason: corev1.PodReasonSchedulingGated, Message: "Scheduling is blocked due to non-empty scheduling gates",
		}}
	}
	r.DropGated(&p.Spec, nil)
	r.MergeLabelKeys(p)
	req.Notes.Warn(podspec.AdoptAppArmorAnnotations(p)...)
}

func (r podRules) prepareUpdate(_ *resource.Request, p, old pod) {
	p.Status = old.Status
	// Pod-level resources that admission or the server completed are not in the client's manifest.
	if p.Spec.Resources == nil && r.Level.Enabled("PodLevelResourcesFixDefaulting") {
		p.Spec.Resources = old.Spec.Resources
	}
	r.DropGated(&p.Spec, &old.Spec)
	dropGatedContainerStatus(r.Level, &p.Status, old)
}

// warnPod is silent about updates, since little of what it warns about can be changed.
func warnPod(p, old pod) []string {
	if old != nil {
		return nil
	}
	return append(podspec.WarnName("the Pod's hostname", p.Name), podspec.WarnPod(p)...)
}

func podFinished(p pod) bool {
	return p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed
}

// podGracePeriod gives no time to a pod that has nothing running.
func podGracePeriod(p pod, asked *int64) int64 {
	if p.Spec.NodeName == "" || podFinished(p) {
		return 0
	}
	if seconds := ptr.Deref(asked, ptr.Deref(p.Spec.TerminationGracePeriodSeconds, 0)); seconds >= 0 {
		return seconds
	}
	return 1
}

func podCondition(p pod, name corev1.PodConditionType) *corev1.PodCondition {
	for i := range p.Status.Conditions {
		if p.Status.Conditions[i].Type == name {
			return &p.Status.Conditions[i]
		}
	}
	return nil
}

func podConditionHolds(p pod, name corev1.PodConditionType) bool {
	condition := podCondition(p, name)
	return condition != nil && condition.Status == corev1.ConditionTrue
}
