// Package nodes stands in for kubelets, and for the controller that watches over them. It tends only the Nodes that it has registered.
//
// A Pod's next status follows from its stored one, the rules and the clock. So a fork or a restart needs nothing else.
package nodes

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/controllers/simulate/rules"
	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// MaxCount is the most nodes that Kubernetes supports. The range of simulated addresses has room for them.
const MaxCount = 5000

// Kubelets are those of all the simulated nodes.
type Kubelets struct {
	count int
	rules atomic.Pointer[[]rules.Rule]
	// deleted has the names of Nodes that someone has deleted. Like a real kubelet, theirs does not register again until it restarts.
	deleted sync.Map

	cluster             *shared.Cluster
	nodeQueue, podQueue *shared.Queue

	// The manager's lock guards the rest.
	machines  map[string]*machine
	pods      map[workqueue.Key]*tended
	onNode    workqueue.Index[string]
	addresses map[string]*shared.Addresses
	// waiters files Pods under the objects that they are missing.
	waiters workqueue.Index[workqueue.Key]
}

// A machine is a simulated node that exists.
type machine struct {
	number  int
	stopped bool
}

// tended is what is kept of a Pod that is bound to a node.
type tended struct {
	uid  types.UID
	node string
	// synced says that due is known: the time of its next change, or zero if none is planned.
	synced  bool
	due     time.Time
	missing []workqueue.Key
}

// New returns the kubelets of so many nodes. Those of a fork, which has an origin, begin with its rules.
func New(count int, initial []rules.Rule, origin *Kubelets) *Kubelets {
	k := &Kubelets{count: count}
	k.rules.Store(new(rules.Clone(initial)))
	if origin != nil {
		k.rules.Store(origin.rules.Load())
		for name := range origin.deleted.Range {
			k.deleted.Store(name, true)
		}
	}
	return k
}

// Register adds the kubelets to a cluster.
func (k *Kubelets) Register(c *shared.Cluster) {
	k.cluster = c
	k.nodeQueue, k.podQueue = c.NewQueue("simulated-node", k.syncNode), c.NewQueue("kubelet", k.syncPod)
	c.OnReset(func() {
		k.machines, k.pods, k.addresses = map[string]*machine{}, map[workqueue.Key]*tended{}, map[string]*shared.Addresses{}
		k.onNode, k.waiters = workqueue.Index[string]{}, workqueue.Index[workqueue.Key]{}
		for number := 1; number <= k.count; number++ {
			k.nodeQueue.Add(workqueue.Key{Name: nameOf(number)})
		}
	})
	shared.WatchObjects(c, k.observeNode)
	c.WatchPods(k.observePod)
	for _, needed := range []*resource.Resource{
		client.For[*corev1.ConfigMap](c.Registry).Resource(), client.For[*corev1.Secret](c.Registry).Resource(),
		client.For[*corev1.PersistentVolumeClaim](c.Registry).Resource(),
	} {
		c.Watch(needed, func(key workqueue.Key, _ registry.Change) { k.queuePods(k.waiters[key]) })
	}
}

// SetRules replaces the rules, for the Pods that exist too.
func (k *Kubelets) SetRules(all []rules.Rule) error {
	if err := rules.Check(all); err != nil {
		return err
	}
	k.rules.Store(new(rules.Clone(all)))
	k.cluster.Current(func() {
		for name := range k.machines {
			k.queuePods(k.onNode[name])
		}
	})
	return nil
}

// SetStopped has a node go away or return. One that has been deleted returns as a new Node.
func (k *Kubelets) SetStopped(ctx context.Context, name string, stopped bool) error {
	var exists bool
	k.cluster.Current(func() { exists = k.machines[name] != nil })
	if !exists && !stopped {
		if _, wasDeleted := k.deleted.LoadAndDelete(name); wasDeleted {
			k.nodeQueue.Add(workqueue.Key{Name: name})
			return nil
		}
	}
	if !exists {
		return fmt.Errorf("there is no simulated node %q: they are node-1 to %s", name, nameOf(k.count))
	}
	_, err := client.For[*corev1.Node](k.cluster.Registry).SkipAdmission().Edit(ctx, "", name, func(node *corev1.Node) error {
		delete(node.Annotations, StoppedAnnotation)
		if stopped {
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, StoppedAnnotation, "true")
		}
		return nil
	})
	return err
}

func (k *Kubelets) queuePods(keys sets.Set[workqueue.Key]) {
	for key := range keys {
		k.podQueue.Add(key)
	}
}

func (k *Kubelets) observeNode(key workqueue.Key, node *corev1.Node) {
	m, number := k.machines[key.Name], numberOf(node)
	if number == 0 {
		if m != nil {
			k.deleted.Store(key.Name, true)
		}
		delete(k.machines, key.Name)
		return
	}
	k.nodeQueue.Add(workqueue.Key{Name: key.Name})
	if m != nil && m.stopped == isStopped(node) {
		return
	}
	if m == nil {
		m = &machine{number: number}
		k.machines[key.Name] = m
	}
	m.stopped = isStopped(node)
	k.queuePods(k.onNode[key.Name])
}

func (k *Kubelets) observePod(key workqueue.Key, pod *corev1.Pod) {
	t := k.pods[key]
	if t != nil && (pod == nil || pod.UID != t.uid) {
		k.setMissing(key, t, nil)
		k.onNode.Delete(t.node, key)
		k.addressesOf(t.node).Release(key)
		delete(k.pods, key)
	}
	if pod == nil || parseName(pod.Spec.NodeName) == 0 {
		return
	}
	name := pod.Spec.NodeName
	if k.pods[key] == nil {
		k.pods[key] = &tended{uid: pod.UID, node: name}
		k.onNode.Insert(name, key)
	}
	if shared.Ended(pod.Status.Phase) {
		k.addressesOf(name).Release(key)
	} else {
		k.addressesOf(name).Hold(key, pod.Status.PodIP)
	}
	if k.machines[name] != nil {
		k.podQueue.Add(key)
	}
}

// addressesOf also serves a node that has not been seen yet, since its Pods may be seen first.
func (k *Kubelets) addressesOf(name string) *shared.Addresses {
	if k.addresses[name] == nil {
		k.addresses[name] = shared.NewAddresses(podRange(parseName(name)))
	}
	return k.addresses[name]
}

func (k *Kubelets) setMissing(key workqueue.Key, t *tended, missing []workqueue.Key) {
	for _, object := range t.missing {
		k.waiters.Delete(object, key)
	}
	for _, object := range missing {
		k.waiters.Insert(object, key)
	}
	t.missing = missing
}

// kubeletClient returns a client that writes as a node's kubelet.
func kubeletClient[T resource.Object](c *shared.Cluster, node string) client.Client[T] {
	return client.For[T](c.Registry).WithFieldManager("kubelet").AsUser("system:node:"+node, user.NodesGroup)
}

func (k *Kubelets) recorder(node string) *shared.Recorder {
	return k.cluster.NewRecorder(kubeletClient[*corev1.Event](k.cluster, node), corev1.EventSource{Component: "kubelet", Host: node})
}
