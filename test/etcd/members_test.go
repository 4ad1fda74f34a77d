package etcd_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/keelson/keelson/test/harness"
)

func TestRequestsAndWatchesPassOverAMemberInTrouble(t *testing.T) {
	t.Parallel()
	for name, trouble := range map[string]func(*member, []*member, *link){
		"hung": func(_ *member, _ []*member, route *link) { route.freeze() },
		"cut off": func(follower *member, others []*member, _ *link) {
			for _, other := range others {
				follower.Server.CutPeer(other.Server.MemberID())
				other.Server.CutPeer(follower.Server.MemberID())
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			members := startEtcd(t, 3)
			if members[0].Server.Leader() == members[0].Server.MemberID() {
				members[0], members[1] = members[1], members[0]
			}
			route := newLink(t, members[0].address())
			r := start(t, onEtcd("http://"+route.address, members[1].url(), members[2].url()))
			watcher, err := r.configMaps().Watch(t.Context(), metav1.ListOptions{ResourceVersion: r.create(t, "before").ResourceVersion})
			harness.Must(t, err)
			defer watcher.Stop()
			trouble(members[0], members[1:], route)
			for i := range 10 {
				r.create(t, fmt.Sprint("after-", i))
				expectEvent(t, watcher, watch.Added, fmt.Sprint("after-", i))
			}
		})
	}
}

func TestAReplicaFarBehindOnASlowLinkDownloadsItsBacklogOnce(t *testing.T) {
	t.Parallel()
	const backlog, each = 8 << 20, 512 << 10
	m := startEtcd(t, 1)[0]
	route := newLink(t, m.address())
	r := start(t, onEtcd("http://"+route.address))
	route.setDown(true)
	for i := range backlog / each {
		m.put(t, fmt.Sprint("/registry/configmaps/default/big-", i), storedConfigMap(fmt.Sprint("big-", i), strings.Repeat("x", each)))
	}
	before := route.downloaded.Load()
	route.rate.Store(1 << 20)
	route.setDown(false)
	harness.Eventually(t, func() error {
		_, err := r.configMaps().Get(t.Context(), fmt.Sprint("big-", backlog/each-1), metav1.GetOptions{})
		return err
	})
	if downloaded := route.downloaded.Load() - before; downloaded > backlog*3/2 {
		t.Errorf("it downloaded %d bytes for a backlog of %d", downloaded, backlog)
	}
}

// startProxy returns the URL of etcd's own gRPC proxy in front of a member.
func startProxy(t *testing.T, m *member) string {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{m.url()}, Logger: zap.NewNop()})
	harness.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	server := grpc.NewServer()
	keys, _ := grpcproxy.NewKvProxy(client)
	watches, _ := grpcproxy.NewWatchProxy(client.Ctx(), zap.NewNop(), client)
	etcdserverpb.RegisterKVServer(server, keys)
	etcdserverpb.RegisterWatchServer(server, watches)
	etcdserverpb.RegisterMaintenanceServer(server, grpcproxy.NewMaintenanceProxy(client))
	leases, _ := grpcproxy.NewLeaseProxy(client.Ctx(), client)
	etcdserverpb.RegisterLeaseServer(server, leases)
	go func() { _ = server.Serve(listener) }() // it ends with Stop
	t.Cleanup(func() { server.Stop(); _ = client.Close() })
	return "http://" + listener.Addr().String()
}

func TestReadsAreCurrentBesideWritesOutsideThePrefix(t *testing.T) {
	t.Parallel()
	for _, proxied := range []bool{false, true} {
		m := startEtcd(t, 1)[0]
		url := m.url()
		if proxied {
			url = startProxy(t, m)
		}
		r := start(t, onEtcd(url))
		for i := range 20 {
			m.put(t, "/registry/configmaps/default/a", storedConfigMap("a", fmt.Sprint(i)))
			m.put(t, "/another-cluster/key", "")
			got, err := r.configMaps().Get(t.Context(), "a", metav1.GetOptions{})
			if err != nil || got.Data["k"] != fmt.Sprint(i) {
				t.Fatalf("with a proxy: %t, read %d gave %v, %v", proxied, i, got, err)
			}
		}
	}
}

func TestReviewsNeedNoEtcd(t *testing.T) {
	t.Parallel()
	route := newLink(t, startEtcd(t, 1)[0].address())
	r, ctx := start(t, onEtcd("http://"+route.address)), t.Context()
	r.grantAlice(t)
	route.setDown(true)
	token, err := r.AuthenticationV1().TokenReviews().Create(ctx,
		&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: "alice"}}, metav1.CreateOptions{})
	if err != nil || token.Status.User.Username != "alice" {
		t.Errorf("a token review gave %v, %v", token, err)
	}
	access, err := r.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: "alice", ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "pods"},
	}}, metav1.CreateOptions{})
	if err != nil || !access.Status.Allowed {
		t.Errorf("an access review gave %v, %v", access, err)
	}
}
