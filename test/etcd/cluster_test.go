// Package etcd_test tests keelson on real etcd, and what all stores share: linearizability, encryption and moving data.
package etcd_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/keelson/keelson/test/harness"
)

type member struct {
	config *embed.Config
	*embed.Etcd
	// direct is a client that needs no network.
	direct *clientv3.Client
	killed sync.Once
}

// startEtcd returns a cluster that has a leader.
func startEtcd(t *testing.T, size int, adjust ...func(*embed.Config)) []*member {
	t.Helper()
	members, peers := make([]*member, size), make([]string, size)
	for i := range members {
		c := embed.NewConfig()
		c.Name, c.Dir, c.UnsafeNoFsync, c.EnableGRPCGateway = fmt.Sprint("member", i), t.TempDir(), true, false
		c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
		c.ListenClientUrls = []url.URL{{Scheme: "http", Host: "127.0.0.1:0"}}
		c.ListenPeerUrls = []url.URL{{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", harness.FreePort(t))}}
		c.AdvertiseClientUrls, c.AdvertisePeerUrls = c.ListenClientUrls, c.ListenPeerUrls
		for _, change := range adjust {
			change(c)
		}
		members[i], peers[i] = &member{config: c}, c.Name+"="+c.ListenPeerUrls[0].String()
	}
	for _, m := range members {
		var err error
		m.config.InitialCluster = strings.Join(peers, ",")
		m.Etcd, err = embed.StartEtcd(m.config)
		harness.Must(t, err)
		m.direct = v3client.New(m.Server)
		t.Cleanup(m.kill)
	}
	for _, m := range members {
		<-m.Server.ReadyNotify()
	}
	return members
}

// kill stops a member without letting it hand over its leadership.
func (m *member) kill() {
	m.killed.Do(func() {
		m.Server.HardStop()
		m.Close()
	})
}

func (m *member) address() string { return m.Clients[0].Addr().String() }

func (m *member) url() string { return "http://" + m.address() }

func (m *member) put(t *testing.T, key, value string) int64 {
	t.Helper()
	response, err := m.direct.Put(t.Context(), key, value)
	harness.Must(t, err)
	return response.Header.Revision
}

// value is empty if there is no such key.
func (m *member) value(t *testing.T, key string) string {
	t.Helper()
	response, err := m.direct.Get(t.Context(), key)
	harness.Must(t, err)
	if len(response.Kvs) == 0 {
		return ""
	}
	return string(response.Kvs[0].Value)
}

// A link carries connections to an address, until it is cut.
type link struct {
	address string
	// rate bounds the bytes a second that come from the target, unless it is 0. downloaded counts them.
	rate, downloaded atomic.Int64
	frozen           atomic.Bool

	mu     sync.Mutex
	target string
	down   bool
	open   []net.Conn
}

func newLink(t *testing.T, target string) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	l := &link{address: listener.Addr().String(), target: target}
	t.Cleanup(func() { _ = listener.Close(); l.setDown(true) })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			l.carry(near)
		}
	}()
	return l
}

func (l *link) carry(near net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	far, err := net.Conn(nil), errors.New("the link is cut")
	if !l.down {
		far, err = net.Dial("tcp", l.target)
	}
	if err != nil {
		_ = near.Close()
		return
	}
	l.open = append(l.open, near, far)
	go func() { _, _ = io.Copy(paced{near, l}, far); _ = near.Close() }()
	go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
}

// freeze keeps the connections open, and lets nothing more come from the target.
func (l *link) freeze() { l.frozen.Store(true) }

type paced struct {
	io.Writer
	link *link
}

func (p paced) Write(data []byte) (int, error) {
	if p.link.frozen.Load() {
		return len(data), nil
	}
	if rate := p.link.rate.Load(); rate > 0 {
		time.Sleep(time.Duration(len(data)) * time.Second / time.Duration(rate))
	}
	p.link.downloaded.Add(int64(len(data)))
	return p.Writer.Write(data)
}

func (l *link) setDown(down bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, connection := range l.open {
		_ = connection.Close()
	}
	l.down, l.open = down, nil
}

// redirect brings the link up, to another address.
func (l *link) redirect(target string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down, l.target = false, target
}

// A replica is a running server, and an administrator's client of it.
type replica struct {
	*harness.Server
	kubernetes.Interface
}

func clientOf(s *harness.Server) replica {
	config := s.Config("admin")
	config.WarningHandler = rest.NoWarnings{}
	return replica{s, kubernetes.NewForConfigOrDie(config)}
}

func (r replica) as(token string) kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(r.Config(token))
}

func onEtcd(urls ...string) []string {
	return []string{"--storage-backend=etcd3", "--etcd-servers=" + strings.Join(urls, ",")}
}

func start(t *testing.T, store []string, flags ...string) replica {
	t.Helper()
	return clientOf(harness.Start(t, slices.Concat(store, flags)...))
}

func (r replica) configMaps() typedcorev1.ConfigMapInterface { return r.CoreV1().ConfigMaps("default") }

func (r replica) create(t *testing.T, name string) *corev1.ConfigMap {
	t.Helper()
	made, err := r.configMaps().Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named(name)}, metav1.CreateOptions{})
	harness.Must(t, err)
	return made
}

// probe returns a health route's body, whether it passes or not.
func (r replica) probe(t *testing.T, path string) (string, error) {
	body, err := r.Discovery().RESTClient().Get().AbsPath(path).DoRaw(t.Context())
	return string(body), err
}

func (r replica) awaitReady(t *testing.T) {
	t.Helper()
	harness.Eventually(t, func() error { _, err := r.probe(t, "/readyz"); return err })
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func mentions(err error, texts ...string) bool {
	return err != nil && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(err.Error(), text) })
}
