package nodes

import (
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apiresource "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/apis/extensions/gotypes"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/openapischema"
	"github.com/keelson/keelson/internal/resource/validation"
)

const metricsGroup = "metrics.k8s.io"

// NodeMetrics is metrics-server's kind of that name. A node uses what its containers do.
type NodeMetrics struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Timestamp         metav1.Time         `json:"timestamp"`
	Window            string              `json:"window"`
	Usage             corev1.ResourceList `json:"usage"`
}

// PodMetrics is metrics-server's kind of that name. A running container uses what it requests, or else very little.
type PodMetrics struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Timestamp         metav1.Time        `json:"timestamp"`
	Window            string             `json:"window"`
	Containers        []containerMetrics `json:"containers"`
}

type containerMetrics struct {
	Name  string              `json:"name"`
	Usage corev1.ResourceList `json:"usage"`
}

const window = "15s"

// DeepCopyObject implements runtime.Object.
func (m *NodeMetrics) DeepCopyObject() runtime.Object {
	return &NodeMetrics{m.TypeMeta, *m.DeepCopy(), m.Timestamp, m.Window, m.Usage.DeepCopy()}
}

// DeepCopyObject implements runtime.Object.
func (m *PodMetrics) DeepCopyObject() runtime.Object {
	copied := &PodMetrics{m.TypeMeta, *m.DeepCopy(), m.Timestamp, m.Window, nil}
	for _, c := range m.Containers {
		copied.Containers = append(copied.Containers, containerMetrics{c.Name, c.Usage.DeepCopy()})
	}
	return copied
}

// MetricsResources returns the resources that kubectl top reads, each as the versions of its kind.
func (k *Kubelets) MetricsResources() ([][]*resource.Resource, error) {
	ofNodes, err := measured("nodes", false, k.measureNode)
	if err != nil {
		return nil, err
	}
	ofPods, err := measured("pods", true, k.measurePod)
	return [][]*resource.Resource{ofNodes, ofPods}, err
}

// measured declares a resource that has an M for each object of the core group's that measure has figures for.
func measured[T, M resource.Object](plural string, namespaced bool, measure func(*resource.Request, T) (M, bool)) ([]*resource.Resource, error) {
	version := schema.GroupVersion{Group: metricsGroup, Version: "v1beta1"}
	kind, err := gotypes.Kind(gotypes.Names[M](resource.Names{GroupVersion: version, Plural: plural, Namespaced: namespaced}), nil, func(validation.Field, M, M) {})
	if err != nil {
		return nil, err
	}
	kind.Columns = []resource.Column[M]{resource.NameColumn[M]()}
	kind.Subresources, kind.Source = nil, &resource.Source[M]{
		Get: func(req *resource.Request) (none M, _ error) {
			obj, err := client.For[T](req.Registry).Get(req.Context, req.Namespace, req.Name)
			if err != nil {
				return none, err
			}
			if figures, found := measure(req, obj); found {
				return figures, nil
			}
			return none, apierrors.NewNotFound(req.Resource.GroupResource(), req.Name)
		},
		List: func(req *resource.Request) (all []M, _ error) {
			objects, err := client.For[T](req.Registry).List(req.Context, req.Namespace, nil)
			if err != nil {
				return nil, err
			}
			for _, obj := range objects {
				if figures, found := measure(req, obj); found {
					all = append(all, figures)
				}
			}
			return all, nil
		},
	}
	versions := []*resource.Resource{resource.Define(kind)}
	return versions, openapischema.DescribeGoTypes(versions)
}

func (k *Kubelets) metricsMeta(of metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: of.GetNamespace(), Name: of.GetName(), Labels: of.GetLabels(), CreationTimestamp: k.cluster.Now()}
}

func (k *Kubelets) measurePod(_ *resource.Request, pod *corev1.Pod) (_ *PodMetrics, found bool) {
	k.cluster.Current(func() { found = k.machines[pod.Spec.NodeName] != nil && !k.machines[pod.Spec.NodeName].stopped })
	figures := &PodMetrics{ObjectMeta: k.metricsMeta(pod), Timestamp: k.cluster.Now(), Window: window, Containers: usageOf(pod)}
	return figures, found && len(figures.Containers) > 0
}

func usageOf(pod *corev1.Pod) (all []containerMetrics) {
	for _, c := range (&pass{Pod: pod}).containers() {
		if c.status.State.Running == nil {
			continue
		}
		usage := corev1.ResourceList{corev1.ResourceCPU: apiresource.MustParse("1m"), corev1.ResourceMemory: apiresource.MustParse("1Mi")}
		for name := range usage {
			if requested, found := c.spec.Resources.Requests[name]; found {
				usage[name] = requested
			}
		}
		all = append(all, containerMetrics{c.spec.Name, usage})
	}
	return all
}

func (k *Kubelets) measureNode(req *resource.Request, node *corev1.Node) (*NodeMetrics, bool) {
	if numberOf(node) == 0 || isStopped(node) {
		return nil, false
	}
	var keys []workqueue.Key
	k.cluster.Current(func() { keys = k.onNode[node.Name].UnsortedList() })
	var cpu, memory apiresource.Quantity
	for _, key := range keys {
		pod, err := client.For[*corev1.Pod](req.Registry).Get(req.Context, key.Namespace, key.Name)
		if err != nil {
			continue // it has just gone
		}
		for _, c := range usageOf(pod) {
			cpu.Add(*c.Usage.Cpu())
			memory.Add(*c.Usage.Memory())
		}
	}
	usage := corev1.ResourceList{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory}
	return &NodeMetrics{ObjectMeta: k.metricsMeta(node), Timestamp: k.cluster.Now(), Window: window, Usage: usage}, true
}
