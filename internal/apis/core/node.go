package core

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/shared/podspec"
	"github.com/keelson/keelson/internal/apis/shared/volume"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

type node = *corev1.Node

func nodes(connections []resource.Connection) *resource.Resource {
	info := corev1.NodeSystemInfo{}.SwaggerDoc()
	system := func(name, doc string, value func(*corev1.NodeSystemInfo) string) resource.Column[node] {
		return resource.Text(name, info[doc], func(n node) string { return cmp.Or(value(&n.Status.NodeInfo), "<unknown>") }).Wide()
	}
	return resource.Define(resource.Kind[node]{
		Names:   clusterScoped("Node", "nodes", "no"),
		Storage: resource.Storage{Collection: "minions"},
		Default: defaultNode,
		// An empty allocatable is stored as none, which a read defaults to the capacity.
		ChangesOnRead: func(n node) bool { return len(n.Status.Allocatable) == 0 && len(n.Status.Capacity) > 0 },
		// A kubelet registers with its status.
		PrepareCreate: func(req *resource.Request, n node) {
			n.Spec.ConfigSource, n.Status.Config = nil, nil
			// kube-apiserver lets a write of the status set these, whatever the gate.
			if !req.Level().Enabled("SupplementalGroupsPolicy") {
				n.Status.Features = nil
			}
		},
		PrepareUpdate: func(_ *resource.Request, n, old node) {
			n.Status = old.Status
			if old.Spec.ConfigSource == nil {
				n.Spec.ConfigSource = nil
			}
		},
		Validate: validateNode,
		ValidateUpdate: func(f validation.Field, n, old node) {
			validateNode(f, n)
			validateNodeUpdate(f, n, old)
		},
		Warn:        warnNode,
		ResetFields: []string{"status"},
		Fields: []resource.Field[node]{
			{Name: "spec.unschedulable", Value: func(n node) string { return strconv.FormatBool(n.Spec.Unschedulable) }},
		},
		Columns: []resource.Column[node]{
			resource.NameColumn[node](),
			resource.Text("Status", "The status of the node", nodeReadiness),
			resource.Text("Roles", "The roles of the node", nodeRoles),
			resource.AgeColumn[node](),
			resource.Text("Version", info["kubeletVersion"], func(n node) string { return n.Status.NodeInfo.KubeletVersion }),
			nodeAddressColumn("Internal-IP", corev1.NodeInternalIP),
			nodeAddressColumn("External-IP", corev1.NodeExternalIP),
			system("OS-Image", "osImage", func(i *corev1.NodeSystemInfo) string { return i.OSImage }),
			system("Kernel-Version", "kernelVersion", func(i *corev1.NodeSystemInfo) string { return i.KernelVersion }),
			system("Container-Runtime", "containerRuntimeVersion", func(i *corev1.NodeSystemInfo) string { return i.ContainerRuntimeVersion }),
		},
		Connections: connections,
		Subresources: []resource.Subresource[node]{{
			Name: "status",
			Prepare: func(_ *resource.Request, n, old node) {
				n.Spec = old.Spec
				if old.Status.Config == nil {
					n.Status.Config = nil
				}
			},
			Validate:    validateNodeUpdate,
			ResetFields: []string{"spec"},
		}},
	})
}

func defaultNode(n node) {
	// Where the two disagree, the client knows only podCIDR.
	if spec := &n.Spec; spec.PodCIDR != "" && (len(spec.PodCIDRs) == 0 || spec.PodCIDRs[0] != spec.PodCIDR) {
		spec.PodCIDRs = []string{spec.PodCIDR}
	} else if len(spec.PodCIDRs) > 0 {
		spec.PodCIDR = spec.PodCIDRs[0]
	}
	if n.Status.Allocatable == nil {
		n.Status.Allocatable = n.Status.Capacity.DeepCopy()
	}
	volume.RoundUp(n.Status.Capacity, n.Status.Allocatable)
}

func validateNode(f validation.Field, n node) {
	f.Meta(n, validation.ClusterScoped, validation.SubdomainName)
	validateNodeAnnotations(f.Child("metadata", "annotations"), n.Annotations)
	validateTaints(f.Child("metadata", "taints"), n.Spec.Taints)
	validateNodeResources(f.Child("status"), n)
	if swap := n.Status.NodeInfo.Swap; swap != nil && swap.Capacity != nil && *swap.Capacity <= 0 {
		f.Child("metadata", "nodeSwapStatus", "capacity").Invalid(*swap.Capacity, "must be greater than zero")
	}
	cidrs, at := n.Spec.PodCIDRs, f.Child("spec", "podCIDRs")
	for i, cidr := range cidrs {
		at.Index(i).LegacyCIDR(cidr)
	}
	if len(cidrs) < 2 {
		return
	}
	dual, err := netutils.IsDualStackCIDRStrings(cidrs)
	if err != nil {
		f.Add(field.InternalError(at.Path(), fmt.Errorf("invalid PodCIDRs. failed to check with dual stack with error:%w", err)))
	}
	if !dual || len(cidrs) > 2 {
		at.Invalid(cidrs, "may specify no more than one CIDR for each IP family")
	}
}

func validateNodeUpdate(f validation.Field, n, old node) {
	f.StrictMetaUpdate(n, old)
	validateNodeAnnotations(f.Child("metadata", "annotations"), n.Annotations)
	validateNodeResources(f.Child("status"), n)
	addresses := sets.New[corev1.NodeAddress]()
	for i, address := range n.Status.Addresses {
		if addresses.Has(address) {
			f.Child("status", "addresses").Index(i).Duplicate(validation.Internal(address))
		}
		addresses.Insert(address)
	}
	spec := f.Child("spec")
	if len(old.Spec.PodCIDRs) > 0 && !slices.Equal(n.Spec.PodCIDRs, old.Spec.PodCIDRs) {
		spec.Child("podCIDRs").Forbidden(`node updates may not change podCIDR except from "" to valid`)
	}
	if old.Spec.ProviderID != "" && n.Spec.ProviderID != old.Spec.ProviderID {
		spec.Child("providerID").Forbidden(`node updates may not change providerID except from "" to valid`)
	}
	if n.Spec.DoNotUseExternalID != old.Spec.DoNotUseExternalID {
		spec.Child("externalID").Forbidden("may not be updated")
	}
	validateTaints(f.Child("metadata", "taints"), n.Spec.Taints)
}

func validateNodeResources(status validation.Field, n node) {
	for name, amount := range n.Status.Capacity {
		podspec.ResourceAmount(status.Child("capacity", string(name)), name, amount)
	}
	for name, amount := range n.Status.Allocatable {
		podspec.ResourceAmount(status.Child("allocatable", string(name)), name, amount)
	}
}

func validateTaints(f validation.Field, taints []corev1.Taint) {
	seen := sets.New[corev1.Taint]()
	for i, taint := range taints {
		at := f.Index(i)
		at.Child("key").QualifiedName(taint.Key)
		at.Child("value").JoinedProblems(taint.Value, utilvalidation.IsValidLabelValue(taint.Value))
		at.Child("effect").TaintEffect(taint.Effect)
		key := corev1.Taint{Key: taint.Key, Effect: taint.Effect}
		if seen.Has(key) {
			twice := field.Duplicate(at.Path(), validation.Internal(taint))
			twice.Detail = "taints must be unique by key and effect pair"
			f.Add(twice)
		}
		seen.Insert(key)
	}
}

// validateNodeAnnotations checks the two annotations that hold JSON for the scheduler.
func validateNodeAnnotations(f validation.Field, annotations map[string]string) {
	decode := func(key string, into any) bool {
		if annotations[key] == "" {
			return false
		}
		err := json.Unmarshal([]byte(annotations[key]), into)
		if err != nil {
			f.Invalid(key, err.Error())
		}
		return err == nil
	}
	var taints []corev1.Taint
	if decode(corev1.TaintsAnnotationKey, &taints) {
		validateTaints(f.Child(corev1.TaintsAnnotationKey), taints)
	}
	var avoid corev1.AvoidPods
	if !decode(corev1.PreferAvoidPodsAnnotationKey, &avoid) {
		return
	}
	for i, entry := range avoid.PreferAvoidPods {
		at := f.Child(corev1.PreferAvoidPodsAnnotationKey).Index(i).Child("PodSignature")
		if owner := entry.PodSignature.PodController; owner == nil {
			at.Required("")
		} else if !ptr.Deref(owner.Controller, false) {
			at.Child("PodController", "Controller").Invalid(false, "must point to a controller")
		}
	}
}

func warnNode(n, _ node) []string {
	var warnings []string
	if n.Spec.ConfigSource != nil {
		warnings = append(warnings, "spec.configSource: the feature is removed")
	}
	if n.Spec.DoNotUseExternalID != "" {
		warnings = append(warnings, "spec.externalID: this field is deprecated, and is unused by Kubernetes")
	}
	for i, cidr := range n.Spec.PodCIDRs {
		warnings = append(warnings, validation.WarnCIDR(field.NewPath("spec", "podCIDRs").Index(i), cidr)...)
	}
	return warnings
}

func nodeReadiness(n node) string {
	text := "Unknown"
	for _, condition := range n.Status.Conditions {
		switch {
		case condition.Type != corev1.NodeReady:
		case condition.Status == corev1.ConditionTrue:
			text = "Ready"
		default:
			text = "NotReady"
		}
	}
	if n.Spec.Unschedulable {
		text += ",SchedulingDisabled"
	}
	return text
}

func nodeRoles(n node) string {
	roles := sets.New(n.Labels["kubernetes.io/role"])
	for key := range n.Labels {
		if role, found := strings.CutPrefix(key, "node-role.kubernetes.io/"); found {
			roles.Insert(role)
		}
	}
	return cmp.Or(strings.Join(sets.List(roles.Delete("")), ","), "<none>")
}

func nodeAddressColumn(name string, wanted corev1.NodeAddressType) resource.Column[node] {
	return resource.Text(name, corev1.NodeStatus{}.SwaggerDoc()["addresses"], func(n node) string {
		for _, address := range n.Status.Addresses {
			if address.Type == wanted {
				return address.Address
			}
		}
		return "<none>"
	}).Wide()
}
