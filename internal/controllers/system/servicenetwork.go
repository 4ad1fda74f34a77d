// Package system holds the controllers that kube-apiserver runs inside itself, and the type checker of admission policies.
package system

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/apis/core/allocator"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// defaultName is that of the default ServiceCIDR, and of the Service by which pods reach the API.
const defaultName = "kubernetes"

const serverManager = "kube-apiserver"

// A ServiceNetwork keeps the default ServiceCIDR, the Service default/kubernetes
// with its endpoints, and the records of cluster IPs and node ports.
type ServiceNetwork struct {
	Registry *registry.Registry
	Log      *slog.Logger
	// Ranges are the default ServiceCIDR. The Service has the first address of the first.
	Ranges    []netip.Prefix
	NodePorts utilnet.PortRange
	// NodePort, unless 0, is given to the Service when it is created.
	NodePort int32
	// Advertised is where the cluster reaches this server.
	Advertised netip.AddrPort
	// KeepsEndpoints is false if something else keeps the Service's endpoints.
	KeepsEndpoints bool

	withdrawn atomic.Bool
	// announcing keeps a round in progress from undoing a withdrawal.
	announcing sync.Mutex
}

// Objects returns what must exist before the first request, for Registry.Seed.
func (n *ServiceNetwork) Objects() []resource.Object {
	objects := []resource.Object{n.cidr()}
	if client.For[*corev1.Service](n.Registry).Entry(metav1.NamespaceDefault, defaultName) == nil {
		service, address := n.service(), n.Ranges[0].Masked().Addr().Next()
		// If another Service has taken the address, this one waits until it is free.
		held, _ := client.For[*networkingv1.IPAddress](n.Registry).GetCached("", address.String())
		if record := allocator.NewIPAddress(address, service); held == nil || validation.Equal(held.Spec, record.Spec) {
			objects = append(objects, record, service)
		}
	}
	if n.KeepsEndpoints {
		objects = append(objects, n.endpoints(), n.endpointSlice())
	}
	return objects
}

// Run reconciles at once and then every ten seconds, and repairs at once and then every minute, until ctx ends.
func (n *ServiceNetwork) Run(ctx context.Context) {
	repairer := allocator.NewRepairer(n.Registry, n.NodePorts)
	ticker := time.NewTicker(10 * time.Second)
	defer ticker.Stop()
	for round := 0; ; round++ {
		var err error
		if round%6 == 0 {
			err = repairer.Repair(ctx)
		}
		if err = errors.Join(err, n.Reconcile(ctx)); err != nil && ctx.Err() == nil {
			n.Log.Warn("cannot reconcile the service network", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Reconcile restores what is missing, and updates what the server's settings have outdated.
func (n *ServiceNetwork) Reconcile(ctx context.Context) error {
	if err := n.Registry.Seed(ctx, n.Objects()); err != nil {
		return err
	}
	if !n.KeepsEndpoints {
		return n.reconcileCIDR(ctx)
	}
	return errors.Join(n.reconcileCIDR(ctx), n.reconcileEndpoints(ctx))
}

func (n *ServiceNetwork) reconcileEndpoints(ctx context.Context) error {
	n.announcing.Lock()
	defer n.announcing.Unlock()
	if n.Registry.IsReplica() {
		if err := n.announce(!n.withdrawn.Load()); err != nil {
			return err
		}
	}
	// The addresses are read at each try, so that the loser of a race between two servers sees the winner's.
	return errors.Join(
		conform(ctx, n.Registry, n.endpoints(), func(have, _ *corev1.Endpoints) { have.Subsets = n.endpoints().Subsets }),
		conform(ctx, n.Registry, n.endpointSlice(), func(have, _ *discoveryv1.EndpointSlice) {
			want := n.endpointSlice()
			have.AddressType, have.Endpoints, have.Ports = want.AddressType, want.Endpoints, want.Ports
		}))
}

// conform writes past validation, which would refuse a server that advertises a loopback address.
func conform[T resource.Object](ctx context.Context, reg *registry.Registry, want T, adopt func(have, want T)) error {
	_, err := client.For[T](reg).Overwrite(ctx, want.GetNamespace(), want.GetName(), func(have T) error {
		adopt(have, want)
		return nil
	})
	return err
}

// reconcileCIDR adds a second family to the default range. Any other change takes deleting the ServiceCIDR.
func (n *ServiceNetwork) reconcileCIDR(ctx context.Context) error {
	want := n.cidr()
	return conform(ctx, n.Registry, want, func(have, want *networkingv1.ServiceCIDR) {
		if len(have.Spec.CIDRs) == 1 && have.Spec.CIDRs[0] == want.Spec.CIDRs[0] {
			have.Spec = want.Spec
		}
		if have.DeletionTimestamp == nil && len(have.Status.Conditions) == 0 && slices.Equal(have.Spec.CIDRs, want.Spec.CIDRs) {
			have.Status = want.Status
		}
	})
}

func (n *ServiceNetwork) cidr() *networkingv1.ServiceCIDR {
	cidr := &networkingv1.ServiceCIDR{ObjectMeta: metav1.ObjectMeta{Name: defaultName}}
	for _, r := range n.Ranges {
		cidr.Spec.CIDRs = append(cidr.Spec.CIDRs, r.Masked().String())
	}
	cidr.Status.Conditions = []metav1.Condition{{
		Type: networkingv1.ServiceCIDRConditionReady, Status: metav1.ConditionTrue,
		Message: "Kubernetes default Service CIDR is ready", LastTransitionTime: metav1.NewTime(n.Registry.Now()),
	}}
	ready := n.owner("kubernetes-service-cidr-controller", networkingv1.SchemeGroupVersion,
		`{"f:status":{"f:conditions":{"k:{\"type\":\"Ready\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},"f:status":{},"f:type":{}}}}}`)
	ready.Operation, ready.Subresource = metav1.ManagedFieldsOperationApply, "status"
	cidr.ManagedFields = []metav1.ManagedFieldsEntry{ready, n.owner(serverManager, networkingv1.SchemeGroupVersion, `{"f:spec":{"f:cidrs":{}}}`)}
	return cidr
}

// owner returns an entry of managedFields. kube-apiserver makes these objects in steps, so tracking them whole would claim too much.
func (n *ServiceNetwork) owner(manager string, version schema.GroupVersion, fields string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: version.String(),
		Time: new(metav1.NewTime(n.Registry.Now())), FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fields),
	}
}

func defaultMeta(labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: defaultName, Labels: labels}
}

func (n *ServiceNetwork) service() *corev1.Service {
	address := n.Ranges[0].Masked().Addr().Next()
	meta := defaultMeta(map[string]string{"component": "apiserver", "provider": "kubernetes"})
	meta.ManagedFields = []metav1.ManagedFieldsEntry{n.owner(serverManager, corev1.SchemeGroupVersion,
		`{"f:metadata":{"f:labels":{".":{},"f:component":{},"f:provider":{}}},"f:spec":{"f:clusterIP":{},"f:internalTrafficPolicy":{},`+
			`"f:ipFamilyPolicy":{},"f:ports":{".":{},"k:{\"port\":443,\"protocol\":\"TCP\"}":{".":{},"f:name":{},"f:port":{},`+
			`"f:protocol":{},"f:targetPort":{}}},"f:sessionAffinity":{},"f:type":{}}}`)}
	service := &corev1.Service{
		ObjectMeta: meta,
		Spec: corev1.ServiceSpec{
			Ports:          []corev1.ServicePort{{Name: "https", Port: 443, TargetPort: intstr.FromInt32(int32(n.Advertised.Port()))}},
			ClusterIP:      address.String(),
			ClusterIPs:     []string{address.String()},
			IPFamilies:     []corev1.IPFamily{allocator.Family(address)},
			IPFamilyPolicy: ptr.To(corev1.IPFamilyPolicySingleStack),
		},
	}
	if n.NodePort != 0 {
		service.Spec.Type, service.Spec.Ports[0].NodePort = corev1.ServiceTypeNodePort, n.NodePort
	}
	return service
}

func (n *ServiceNetwork) endpoints() *corev1.Endpoints {
	var addresses []corev1.EndpointAddress
	for _, address := range n.addresses() {
		addresses = append(addresses, corev1.EndpointAddress{IP: address})
	}
	return &corev1.Endpoints{
		ObjectMeta: defaultMeta(map[string]string{discoveryv1.LabelSkipMirror: "true"}),
		Subsets: []corev1.EndpointSubset{{
			Addresses: addresses,
			Ports:     []corev1.EndpointPort{{Name: "https", Port: int32(n.Advertised.Port())}},
		}},
	}
}

func (n *ServiceNetwork) endpointSlice() *discoveryv1.EndpointSlice {
	var endpoints []discoveryv1.Endpoint
	for _, address := range n.addresses() {
		endpoints = append(endpoints, discoveryv1.Endpoint{Addresses: []string{address}, Conditions: discoveryv1.EndpointConditions{Ready: ptr.To(true)}})
	}
	return &discoveryv1.EndpointSlice{
		ObjectMeta:  defaultMeta(map[string]string{discoveryv1.LabelServiceName: defaultName}),
		AddressType: discoveryv1.AddressType(allocator.Family(n.Advertised.Addr())),
		Endpoints:   endpoints,
		Ports:       []discoveryv1.EndpointPort{{Name: ptr.To("https"), Port: ptr.To(int32(n.Advertised.Port()))}},
	}
}
