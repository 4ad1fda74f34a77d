package hosting

import (
	"cmp"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/keelson/keelson"
)

// The names of the host's own API.
const (
	Group   = "hosting.keelson"
	Version = "v1"
	// ClustersPath is where the Clusters are, and Prefix where each is served, before its name.
	ClustersPath = "/apis/" + Group + "/" + Version + "/clusters"
	Prefix       = "/clusters/"
	// finalizer keeps a Cluster until its directory is gone.
	finalizer = Group + "/data"
)

func clusterKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: Group, Version: Version, Kind: "Cluster"}
}

// A Cluster is a control plane that a host serves. Except in a host for tests, nothing in it names a file of the host's.
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              ClusterSpec   `json:"spec,omitzero"`
	Status            ClusterStatus `json:"status,omitzero"`
}

// DeepCopyObject implements runtime.Object.
func (c *Cluster) DeepCopyObject() runtime.Object { return keelson.DeepCopy(c) }

// A ClusterSpec says what a cluster is made of. A change restarts the cluster, unless it is only to TTL.
type ClusterSpec struct {
	KubernetesVersion string           `json:"kubernetesVersion,omitempty" description:"The release that is served, such as 1.37. It can only go up."`
	Simulate          []string         `json:"simulate,omitempty" description:"The parts of a cluster that are simulated, or all."`
	From              string           `json:"from,omitempty" description:"A cluster whose objects this one begins with. Naming it takes the right to get its kubeconfig."`
	FromUID           types.UID        `json:"fromUID,omitempty" description:"The UID of that cluster. The host fills it in."`
	FromBackup        bool             `json:"fromBackup,omitempty" description:"The cluster begins with the objects of a backup, which is sent to the subresource backup."`
	TTL               *metav1.Duration `json:"ttl,omitempty" description:"How long after its creation the cluster is deleted, such as 2h. By default it stays."`
	Limits            Limits           `json:"limits,omitzero" description:"What the cluster may use. Each limit defaults to the host's, and cannot be above it."`
	Flags             []string         `json:"flags,omitempty" description:"Only in a host for tests: further settings, in the form of kube-apiserver's command line."`
	Clock             *metav1.Time     `json:"clock,omitempty" description:"Only in a host for tests: the time at which the cluster's clock stands at first."`
}

// Limits bound one cluster.
type Limits struct {
	Bytes   *resource.Quantity `json:"bytes,omitempty" description:"The size of its database."`
	Objects int64              `json:"objects,omitempty" description:"The number of its objects."`
	Seats   int64              `json:"seats,omitempty" description:"The requests that it works on at once. It may have 100 watches or streams for each."`
}

// A Phase says how far a cluster has come.
type Phase string

// The phases. A cluster has none until the host has opened it for the first time.
const (
	Awake  Phase = "Awake"
	Asleep Phase = "Asleep"
	// Failed is for a cluster that never came to be, and Broken for one that cannot be opened now.
	Failed Phase = "Failed"
	Broken Phase = "Broken"
)

// A ClusterStatus is written when a cluster wakes and falls asleep, and each minute between.
type ClusterStatus struct {
	Phase     Phase        `json:"phase,omitempty" description:"Awake, Asleep, Broken, or Failed if it could not be made."`
	Message   string       `json:"message,omitempty" description:"Why it has failed or is broken."`
	SizeBytes int64        `json:"sizeBytes,omitempty" description:"The size of its database on disk."`
	Objects   int64        `json:"objects,omitempty" description:"The number of its objects."`
	LastUsed  *metav1.Time `json:"lastUsed,omitempty" description:"When it last had a request or a watch."`
}

// expires returns when the cluster is to be deleted, or false if it stays.
func (c *Cluster) expires() (time.Time, bool) {
	if c.Spec.TTL == nil {
		return time.Time{}, false
	}
	return c.CreationTimestamp.Add(c.Spec.TTL.Duration), true
}

// exists reports whether the cluster has ever been whole, so that its database must be there.
func (c *Cluster) exists() bool { return c.Status.Phase != "" && c.Status.Phase != Failed }

func columns(now func() time.Time) []keelson.Column[*Cluster] {
	return []keelson.Column[*Cluster]{
		{Name: "Version", Description: "The release of Kubernetes.", Cell: func(c *Cluster) string { return c.Spec.KubernetesVersion }},
		{Name: "Status", Description: "The phase.", Cell: func(c *Cluster) string {
			if c.DeletionTimestamp != nil {
				return "Terminating"
			}
			return string(cmp.Or(c.Status.Phase, "Creating"))
		}},
		{Name: "Objects", Description: "The number of its objects.", Cell: func(c *Cluster) string { return strconv.FormatInt(c.Status.Objects, 10) }},
		{Name: "Size", Description: "The size of its database.", Cell: func(c *Cluster) string {
			return resource.NewQuantity((c.Status.SizeBytes+1023)/1024*1024, resource.BinarySI).String()
		}},
		{Name: "Last used", Description: "The time since its last request.", Cell: func(c *Cluster) string {
			if c.Status.LastUsed == nil {
				return "<never>"
			}
			return duration.HumanDuration(now().Sub(c.Status.LastUsed.Time))
		}},
		{Name: "Expires", Description: "The time until it is deleted.", Cell: func(c *Cluster) string {
			at, expires := c.expires()
			if !expires {
				return "<never>"
			}
			return duration.HumanDuration(max(0, at.Sub(now())))
		}},
	}
}
