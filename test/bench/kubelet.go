package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	leasesPath = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
	asProtobuf = runtime.ContentTypeProtobuf
)

var protobufCodec = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// A kubelet makes a node's requests as a real one does: under the node's name, on a connection of its own, and in protobuf.
type kubelet struct {
	client
	number int
	name   string

	renewing sync.Mutex
	lease    coordinationv1.Lease

	// pod is the name of the one Pod that the node runs, and awaited the one that its watch is to show next.
	pod     string
	awaited atomic.Pointer[arrival]
}

type arrival struct {
	pod  string
	seen chan time.Time
}

func nodeName(n int) string { return fmt.Sprint("node-", n) }

func (s *server) kubeletToken(n int) string { return fmt.Sprint(s.user.token, "-", n) }

// register creates a node and its Lease.
func (s *server) register(n int) (*kubelet, error) {
	k := &kubelet{client: s.newClient(s.user.url, s.kubeletToken(n)), number: n, name: nodeName(n)}
	answer, err := k.fetch(s.ctx, createNode(n))
	if err != nil {
		return nil, err
	}
	var node metav1.PartialObjectMetadata
	if err := json.Unmarshal(answer, &node); err != nil {
		return nil, err
	}
	k.lease.Name = k.name
	k.lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: k.name, UID: node.UID}}
	k.lease.Spec = coordinationv1.LeaseSpec{HolderIdentity: new(k.name), LeaseDurationSeconds: new(int32(40))}
	return k, k.writeLease(s.ctx, http.MethodPost, leasesPath)
}

func (k *kubelet) renew(ctx context.Context) error {
	k.renewing.Lock()
	defer k.renewing.Unlock()
	return k.writeLease(ctx, http.MethodPut, leasesPath+"/"+k.name)
}

func (k *kubelet) writeLease(ctx context.Context, method, path string) error {
	k.lease.SetGroupVersionKind(coordinationv1.SchemeGroupVersion.WithKind("Lease"))
	k.lease.Spec.RenewTime = new(metav1.NowMicro())
	body, err := runtime.Encode(protobufCodec, &k.lease)
	if err != nil {
		return err
	}
	answer, err := k.fetch(ctx, call{method: method, path: path, body: string(body), contentType: asProtobuf, accept: asProtobuf})
	if err != nil {
		return err
	}
	before := k.lease.ResourceVersion
	if err := runtime.DecodeInto(protobufCodec, answer, &k.lease); err != nil {
		return err
	}
	if k.lease.ResourceVersion == before {
		return fmt.Errorf("a write left the Lease %s as it was", k.name)
	}
	return nil
}

func (k *kubelet) reportStatus(ctx context.Context) error {
	q := patchOf("/api/v1/nodes/"+k.name+"/status", `{"status":{"conditions":[%s]}}`, nodeConditions(time.Now()))
	q.accept, q.text = asProtobuf, k.name
	return k.do(ctx, q)
}

// watchPods opens the watch of the node's Pods, and reads it for as long as it lasts.
func (k *kubelet) watchPods(ctx context.Context) error {
	response, err := k.open(ctx, call{path: "/api/v1/pods" + watchFromNow + "&fieldSelector=spec.nodeName%3D" + k.name, accept: asProtobuf})
	if err != nil {
		return err
	}
	go func() {
		defer response.Body.Close()
		// If the watch ends, the next Pod does not arrive, and that is counted as a failure.
		for size := uint32(0); binary.Read(response.Body, binary.BigEndian, &size) == nil; {
			event := make([]byte, size)
			if _, err := io.ReadFull(response.Body, event); err != nil {
				return
			}
			if next := k.awaited.Load(); next != nil && bytes.Contains(event, []byte(next.pod)) && k.awaited.CompareAndSwap(next, nil) {
				next.seen <- time.Now()
			}
		}
	}()
	return nil
}

func nodeConditions(heartbeat time.Time) string {
	var conditions []string
	for _, c := range [][3]string{
		{"MemoryPressure", "False", "KubeletHasSufficientMemory"}, {"DiskPressure", "False", "KubeletHasNoDiskPressure"},
		{"PIDPressure", "False", "KubeletHasSufficientPID"}, {"Ready", "True", "KubeletReady"},
	} {
		conditions = append(conditions, fmt.Sprintf(`{"type":%q,"status":%q,"reason":%q,"lastHeartbeatTime":%q}`, c[0], c[1], c[2], timestamp(heartbeat)))
	}
	return strings.Join(conditions, ",")
}

func createNode(n int) call {
	images := make([]string, 20)
	for i := range images {
		images[i] = fmt.Sprintf(`{"names":["example.com/shop/image%d@sha256:%s","example.com/shop/image%[1]d:1.0"],"sizeBytes":50000000}`, i, seeded(i).hex(32))
	}
	const resources = `{"cpu":"32","memory":"128Gi","ephemeral-storage":"500Gi","pods":"110"}`
	return post("/api/v1/nodes", `{"metadata":{"name":%q,"labels":{"kubernetes.io/hostname":%[1]q,"kubernetes.io/os":"linux","kubernetes.io/arch":"amd64"}},`+
		`"status":{"capacity":%[2]s,"allocatable":%[2]s,"conditions":[%[3]s],"addresses":[{"type":"InternalIP","address":%[4]q}],"images":[%[5]s],`+
		`"nodeInfo":{"machineID":%[6]q,"kubeletVersion":"v1.34.3","operatingSystem":"linux","architecture":"amd64"}}}`,
		nodeName(n), resources, nodeConditions(time.Now().Add(-time.Minute)), nodeAddress(n), strings.Join(images, ","), seeded(n).hex(16))
}

// Nodes' and Pods' addresses are only written into statuses. Nothing dials them.
func nodeAddress(n int) string { return fmt.Sprintf("198.18.%d.%d", n>>8&255, n&255) }
