package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"k8s.io/apimachinery/pkg/util/version"
)

// members are the servers of one cluster, each with a connection of its own.
//
// Requests go to the preferred member, and not to each in turn, which would give a member that is cut off or
// hung its share of them. A linearizable read, which only a member in touch with the leader can answer, is
// put to the others too once the preferred one is late. Whichever answers first is preferred from then on.
type members struct {
	all       []*member
	preferred atomic.Pointer[member]
}

type member struct {
	url    string
	client *clientv3.Client
	// received counts the bytes from the member, which tells a slow link from a dead one.
	received atomic.Int64
	// failure is why the last call failed, or nil if it did not.
	failure atomic.Pointer[error]
}

const (
	// hedgeAfter is how long the preferred member has a read to itself.
	hedgeAfter = 100 * time.Millisecond
	retryPause = 100 * time.Millisecond
	// windowBytes is fixed, since gRPC would otherwise measure the link with a ping beside most responses.
	windowBytes = 16 << 20
)

func connectMembers(config *Config) (*members, error) {
	ms := &members{}
	dial := config.Dial
	if dial == nil {
		dial = (&net.Dialer{}).DialContext
	}
	for _, url := range config.Servers {
		m := &member{url: url}
		var err error
		m.client, err = clientv3.New(clientv3.Config{
			Endpoints: []string{url}, TLS: config.TLS, Logger: zap.NewNop(),
			// etcd judges a request's size, and a retry may be better made with another member.
			MaxCallSendMsgSize: math.MaxInt32 - 1, MaxUnaryRetries: 1,
			DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second,
			DialOptions: []grpc.DialOption{
				grpc.WithChainUnaryInterceptor(m.noteFailure), grpc.WithContextDialer(m.counting(dial)),
				grpc.WithStaticStreamWindowSize(windowBytes), grpc.WithStaticConnWindowSize(windowBytes),
				grpc.WithConnectParams(grpc.ConnectParams{
					Backoff:           backoff.Config{BaseDelay: 10 * time.Millisecond, Multiplier: 1.3, Jitter: 0.2, MaxDelay: time.Second},
					MinConnectTimeout: 5 * time.Second,
				}),
			},
		})
		if err != nil {
			return nil, errors.Join(err, ms.close())
		}
		ms.all = append(ms.all, m)
	}
	if len(ms.all) == 0 {
		return nil, errors.New("it has no members")
	}
	ms.preferred.Store(ms.all[0])
	return ms, nil
}

func (ms *members) close() error {
	var errs []error
	for _, m := range ms.all {
		if err := m.client.Close(); !errors.Is(err, context.Canceled) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// A countedConn adds up the bytes that are read from it.
type countedConn struct {
	net.Conn
	received *atomic.Int64
}

func (c countedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.received.Add(int64(n))
	return n, err
}

func (m *member) counting(dial func(context.Context, string, string) (net.Conn, error)) func(context.Context, string) (net.Conn, error) {
	return func(ctx context.Context, address string) (net.Conn, error) {
		network := "tcp"
		if path, isSocket := strings.CutPrefix(address, "unix:"); isSocket {
			network, address = "unix", strings.TrimPrefix(path, "//")
		}
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return countedConn{conn, &m.received}, nil
	}
}

// noteFailure keeps gRPC's error, which says why there is no connection. The client replaces it with the context's.
func (m *member) noteFailure(ctx context.Context, method string, in, out any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := call(ctx, method, in, out, conn, options...)
	if err != nil {
		m.failure.Store(new(err))
	} else if m.failure.Load() != nil {
		m.failure.Store(nil)
	}
	return err
}

func (m *member) lastFailure() error {
	if cause := m.failure.Load(); cause != nil {
		return *cause
	}
	return nil
}

func (m *member) status(ctx context.Context) (*etcdserverpb.StatusResponse, error) {
	return etcdserverpb.NewMaintenanceClient(m.client.ActiveConnection()).Status(ctx, &etcdserverpb.StatusRequest{})
}

// whileReceiving returns a context that ends once the member has sent nothing for a time. It is for responses of any size.
func (m *member) whileReceiving(parent context.Context, silence time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(parent)
	go func() {
		defer cancel()
		for {
			before := m.received.Load()
			select {
			case <-ctx.Done():
				return
			case <-time.After(silence):
			}
			if m.received.Load()-before < chatterBytes {
				return
			}
		}
	}()
	return ctx, cancel
}

// chatterBytes is more than pings and small responses come to while a large one fails to arrive.
const chatterBytes = 16 << 10

// revision returns the cluster's revision, linearizably, from whichever member gives it first.
func (ms *members) revision(ctx context.Context, prefix string) (int64, error) {
	first := ms.preferred.Load()
	if len(ms.all) == 1 {
		return first.awaitRevision(ctx, prefix)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var found atomic.Int64
	ask := func(m *member) error {
		revision, err := m.awaitRevision(ctx, prefix)
		if err == nil && found.CompareAndSwap(0, revision) {
			ms.preferred.Store(m)
			cancel()
		}
		return err
	}
	hedge := time.AfterFunc(hedgeAfter, func() {
		for _, m := range ms.all {
			if m != first {
				go func() { _ = ask(m) }() // if all fail, the first one's error is told
			}
		}
	})
	defer hedge.Stop()
	err := ask(first)
	if revision := found.Load(); revision != 0 {
		return revision, nil
	}
	return 0, err
}

// awaitRevision asks until it has an answer, or ctx ends.
func (m *member) awaitRevision(ctx context.Context, prefix string) (int64, error) {
	for {
		// Any linearizable read has the revision in its header. This range has no key, and kine,
		// which may answer the read of one missing key from memory, counts a range in its database.
		response, err := m.client.Get(ctx, prefix, clientv3.WithRange(prefix+"!"), clientv3.WithCountOnly())
		if err == nil {
			return max(1, response.Header.Revision), nil
		}
		select {
		case <-ctx.Done():
			return 0, err
		case <-time.After(retryPause):
		}
	}
}

// checkVersion refuses an etcd that may report a watch's progress ahead of its events, which would lose them.
func (ms *members) checkVersion(ctx context.Context) error {
	for _, m := range ms.all {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		status, err := m.status(ctx)
		cancel()
		if err != nil {
			continue // a member that is down
		}
		found, err := version.ParseGeneric(status.Version)
		if err != nil || found.AtLeast(version.MustParse("3.5.13")) || found.Minor() == 4 && found.Patch() >= 31 {
			continue
		}
		return fmt.Errorf("etcd at %s is version %s, whose watches cannot be relied on: upgrade it to 3.5.13 or later", m.url, status.Version)
	}
	return nil
}
