package nodes

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/resource/validation"
)

// StoppedAnnotation stops a simulated Node for as long as it is "true".
const StoppedAnnotation = "simulation.keelson/stopped"

const controllerAccount = "node-controller"

func nameOf(number int) string { return "node-" + strconv.Itoa(number) }

// parseName returns 0 for a name that no simulated node can have.
func parseName(name string) int {
	number, err := strconv.Atoi(strings.TrimPrefix(name, "node-"))
	if err != nil || number < 1 || number > MaxCount || name != nameOf(number) {
		return 0
	}
	return number
}

// numberOf returns 0 for a Node that is not simulated.
func numberOf(node *corev1.Node) int {
	if node == nil || !egress.IsSimulatedNode(node) {
		return 0
	}
	return parseName(node.Name)
}

func isStopped(node *corev1.Node) bool { return node.Annotations[StoppedAnnotation] == "true" }

// podRange is a node's /24. The node itself has its first address.
func podRange(number int) netip.Prefix {
	first := egress.SimulatedRange().Addr().As4()
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{first[0], first[1] + byte(number>>8), byte(number), 0}), 24)
}

func addressOf(number int) string { return podRange(number).Addr().Next().String() }

func (k *Kubelets) newNode(number int) *corev1.Node {
	name, cidr := nameOf(number), podRange(number).String()
	version := "v" + k.cluster.Registry.Level().Release().String() + ".0"
	room := corev1.ResourceList{
		corev1.ResourceCPU: apiresource.MustParse("32"), corev1.ResourceMemory: apiresource.MustParse("128Gi"),
		corev1.ResourceEphemeralStorage: apiresource.MustParse("1Ti"), corev1.ResourcePods: apiresource.MustParse("110"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
			"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "amd64", corev1.LabelInstanceTypeStable: "simulated",
			corev1.LabelTopologyRegion: "region-1", corev1.LabelTopologyZone: fmt.Sprintf("zone-%c", 'a'+(number-1)%3),
		}},
		Spec: corev1.NodeSpec{ProviderID: egress.SimulatedProvider + name, PodCIDR: cidr, PodCIDRs: []string{cidr}},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room.DeepCopy(), Conditions: nodeConditions(false, k.cluster.Now()),
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: addressOf(number)}, {Type: corev1.NodeHostName, Address: name}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: 10250}},
			NodeInfo: corev1.NodeSystemInfo{
				KubeletVersion: version, ContainerRuntimeVersion: "keelson://simulated", OperatingSystem: "linux", Architecture: "amd64",
				OSImage: "simulated", KernelVersion: "simulated",
			},
		},
	}
}

func nodeConditions(stopped bool, now metav1.Time) []corev1.NodeCondition {
	all := []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory", Message: "kubelet has sufficient memory available"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure", Message: "kubelet has no disk pressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID", Message: "kubelet has sufficient PID available"},
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status"},
	}
	for i := range all {
		c := &all[i]
		c.LastHeartbeatTime, c.LastTransitionTime = now, now
		if stopped {
			c.Status, c.Reason, c.Message = corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status."
		}
	}
	return all
}

// syncNode makes at most one write, which brings the key back for the next.
func (k *Kubelets) syncNode(ctx context.Context, key workqueue.Key) error {
	asKubelet, asController := kubeletClient[*corev1.Node](k.cluster, key.Name), shared.ControllerClient[*corev1.Node](k.cluster, controllerAccount)
	node, err := asKubelet.Get(ctx, "", key.Name)
	if apierrors.IsNotFound(err) {
		var deleted bool
		k.cluster.Current(func() { _, deleted = k.deleted.Load(key.Name) })
		if deleted {
			return nil
		}
		_, err = asKubelet.Insert(ctx, k.newNode(parseName(key.Name)))
		return err
	}
	if err != nil || numberOf(node) == 0 {
		return err
	}
	stopped, now := isStopped(node), k.cluster.Now()
	conditions := nodeConditions(stopped, now)
	ready := conditions[len(conditions)-1]
	if slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == ready.Type && c.Status == ready.Status }) {
		if taints := taintsOf(node, now); !validation.Equal(taints, node.Spec.Taints) {
			_, err = shared.Update(ctx, asController, node, func(node *corev1.Node) { node.Spec.Taints = taints })
		}
		return err
	}
	writer, events, reason := asKubelet, k.recorder(node.Name), "NodeReady"
	if stopped {
		writer, events, reason = asController, k.cluster.ControllerRecorder(controllerAccount, controllerAccount), "NodeNotReady"
	}
	_, err = shared.Update(ctx, writer.Subresource("status"), node, func(node *corev1.Node) {
		others := slices.DeleteFunc(node.Status.Conditions, func(old corev1.NodeCondition) bool {
			return slices.ContainsFunc(conditions, func(c corev1.NodeCondition) bool { return c.Type == old.Type })
		})
		node.Status.Conditions = slices.Concat(others, conditions)
	})
	if err == nil {
		events.Normal(shared.Reference(corev1.SchemeGroupVersion.WithKind("Node"), node), reason, "Node %s status is now: %s", node.Name, reason)
	}
	return err
}

// taintsOf returns a Node's taints, with those that follow from its state put right.
func taintsOf(node *corev1.Node, now metav1.Time) []corev1.Taint {
	taints := slices.Clone(node.Spec.Taints)
	set := func(key string, effect corev1.TaintEffect, wanted bool) {
		is := func(t corev1.Taint) bool { return t.Key == key && t.Effect == effect }
		if !wanted {
			taints = slices.DeleteFunc(taints, is)
		} else if !slices.ContainsFunc(taints, is) {
			taints = append(taints, corev1.Taint{Key: key, Effect: effect, TimeAdded: &now})
		}
	}
	set(corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule, false)
	set(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule, node.Spec.Unschedulable)
	set(corev1.TaintNodeUnreachable, corev1.TaintEffectNoSchedule, isStopped(node))
	set(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute, isStopped(node))
	return taints
}
