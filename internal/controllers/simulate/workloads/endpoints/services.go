// Package endpoints has the controllers that list a Service's Pods in EndpointSlices and in Endpoints.
package endpoints

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/simulate/workloads/index"
	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// Register adds the controllers to a cluster.
func Register(c *shared.Cluster, x *index.Set) {
	s := newServices(c, x)
	registerSlices(s)
	registerLegacy(s)
}

// services follows the Services, and tells which of them a Pod's write concerns.
type services struct {
	*index.Index[*corev1.Service]
	cluster   *shared.Cluster
	pods      *index.Pods
	nodes     *index.Index[*index.Node]
	selectors *index.Selectors
	// podHandlers are told of a Pod whose entry in a Service's lists may have changed.
	podHandlers []func(service workqueue.Key, pod string)
}

func newServices(c *shared.Cluster, x *index.Set) *services {
	s := &services{Index: index.Of[*corev1.Service](c), cluster: c, pods: x.Pods, nodes: x.Nodes, selectors: index.NewSelectors(c)}
	s.OnChange(func(old, service *corev1.Service) {
		var selector labels.Selector
		if selects(service) {
			selector = labels.SelectorFromValidatedSet(service.Spec.Selector)
		}
		s.selectors.Set(shared.KeyOf(cmp.Or(service, old)), selector)
	})
	x.Pods.OnChange(s.observePod)
	return s
}

// selects reports whether a Service's endpoints are its Pods. Those of any other are left to its user.
func selects(service *corev1.Service) bool {
	return service != nil && len(service.Spec.Selector) > 0 && service.Spec.Type != corev1.ServiceTypeExternalName
}

func listed(pod *index.Pod) bool { return pod != nil && len(pod.IPs) > 0 && !pod.Ended() }

func (s *services) observePod(old, pod *index.Pod) {
	if listed(old) && listed(pod) && old.Ready == pod.Ready && old.Deleted() == pod.Deleted() && old.Node == pod.Node &&
		slices.Equal(old.IPs, pod.IPs) && maps.Equal(old.Labels, pod.Labels) {
		return
	}
	for _, each := range [...]*index.Pod{old, pod} {
		if !listed(each) {
			continue
		}
		for key := range s.selectors.Matching(each) {
			for _, handler := range s.podHandlers {
				handler(key, each.Name)
			}
		}
	}
}

// addressOf returns a Pod's address of a family, or "".
func addressOf(pod *index.Pod, family corev1.IPFamily) string {
	for _, each := range pod.IPs {
		if ip, err := netip.ParseAddr(each.IP); err == nil && ip.Unmap().Is4() == (family == corev1.IPv4Protocol) {
			return ip.Unmap().String()
		}
	}
	return ""
}

// portsOf returns the ports at which a Pod serves a Service. It leaves out one whose name the Pod lacks.
func portsOf(service *corev1.Service, pod *index.Pod) (ports []corev1.EndpointPort) {
	for _, port := range service.Spec.Ports {
		number := port.TargetPort.IntVal
		if port.TargetPort.Type == intstr.String {
			i := slices.IndexFunc(pod.NamedPorts, func(p corev1.ContainerPort) bool {
				return p.Name == port.TargetPort.StrVal && p.Protocol == port.Protocol
			})
			if i < 0 {
				continue
			}
			number = pod.NamedPorts[i].ContainerPort
		}
		ports = append(ports, corev1.EndpointPort{Name: port.Name, Port: number, Protocol: port.Protocol, AppProtocol: port.AppProtocol})
	}
	return ports
}

// hostnameOf returns the name that a Pod has in a Service's domain, or "".
func hostnameOf(service *corev1.Service, pod *index.Pod) string {
	if pod.Subdomain != service.Name {
		return ""
	}
	return pod.Hostname
}

func referenceTo(pod *index.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}

// labelsFor returns the labels of a list of a Service's endpoints: the Service's, and the controller's own.
func labelsFor(service *corev1.Service, own labels.Set) labels.Set {
	merged := labels.Merge(service.Labels, own)
	delete(merged, corev1.IsHeadlessService)
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		merged[corev1.IsHeadlessService] = ""
	}
	return merged
}

// stampChange records when the change came about that a write tells of. kube-proxy measures its delay from that.
func stampChange(meta *metav1.ObjectMeta, now metav1.Time) {
	metav1.SetMetaDataAnnotation(meta, corev1.EndpointsLastChangeTriggerTime, now.UTC().Format(time.RFC3339))
}
