// Package etcd makes a store a replica of an etcd cluster, which kube-apiserver and other replicas may share.
//
// Only the watch changes the index: a write goes to etcd, and returns once it
// has come back. A consistent read first learns etcd's revision and waits for
// the index to reach it; the reads that wait at one time share one request.
package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Config says which etcd to use, and how.
type Config struct {
	Servers []string
	TLS     *tls.Config
	// Prefix is the key under which all objects are.
	Prefix string
	// CompactEvery is how often etcd's history is compacted, and how much of it is kept. 0 leaves that to others.
	CompactEvery time.Duration
	// Timeout bounds one exchange with etcd, an election included. The default is 7 seconds.
	Timeout time.Duration
	Format  Format
	Logger  *slog.Logger
	Now     func() time.Time
}

// A Format maps between etcd's keys and values and the store's.
type Format interface {
	// Locate splits a key, without the prefix. It reports false for one that holds no object that we know.
	Locate(path string) (collection, key string, known bool)
	// Read and Write get the whole key too, to which encryption binds a value.
	Read(ctx context.Context, collection, etcdKey string, value []byte) ([]byte, mvcc.Header, error)
	Write(ctx context.Context, collection, etcdKey string, data []byte) (value []byte, storageFormat string, err error)
}

// A Remote is a connection to etcd. It implements mvcc.Remote.
type Remote struct {
	config  Config
	client  *clientv3.Client
	replica mvcc.Replica

	// starting bounds Follow.
	starting context.Context
	running  context.Context
	close    func() error
	stop     context.CancelFunc
	workers  sync.WaitGroup
	// rewatch asks for the watch to be opened anew.
	rewatch chan struct{}

	// unreadable holds, by key, the values that Format refused. It is the follower's own.
	unreadable map[string]unreadableValue
	// importing says that the mark of an unfinished import is this remote's own.
	importing bool

	// lastFailure is why the last call failed, or nil if it did not.
	lastFailure atomic.Pointer[error]

	barrier barrier
	leases  leases
	// inFlight holds this server's writes by key, so that they come back with their author and without decoding.
	inFlight sync.Map // of string to *sentWrite
}

type sentWrite struct {
	mvcc.Write
	value string
}

// Connect returns a remote that has not yet spoken to etcd. ctx bounds only the first reading of it.
func Connect(ctx context.Context, config Config) (*Remote, error) {
	config.Prefix = strings.TrimSuffix("/"+strings.Trim(config.Prefix, "/"), "/") + "/"
	config.Timeout = cmp.Or(config.Timeout, 7*time.Second)
	r := &Remote{config: config, starting: ctx, rewatch: make(chan struct{}, 1)}
	var err error
	r.client, err = clientv3.New(clientv3.Config{
		Endpoints: config.Servers, TLS: config.TLS, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 5 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(r.noteFailure), grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 10 * time.Millisecond, Multiplier: 1.3, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 5 * time.Second,
		})},
	})
	if err != nil {
		return nil, fmt.Errorf("cannot use etcd (%w): check --etcd-servers", err)
	}
	r.barrier.asked = make(chan struct{}, 1)
	// A member that has lost its cluster must say so, and not go silent.
	r.running, r.stop = context.WithCancel(clientv3.WithRequireLeader(context.Background()))
	r.close = sync.OnceValue(r.disconnect)
	return r, nil
}

// Close implements mvcc.Remote.
func (r *Remote) Close() error { return r.close() }

func (r *Remote) disconnect() error {
	r.stop()
	r.workers.Wait()
	if err := r.client.Close(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// Commit implements mvcc.Remote.
func (r *Remote) Commit(write mvcc.Write) (int64, error) {
	ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
	defer cancel()
	key, sent := r.Key(write.Collection, write.Key), &sentWrite{Write: write}
	operation, err := r.operation(ctx, key, sent)
	if err != nil {
		return 0, err
	}
	r.inFlight.Store(key, sent)
	defer r.inFlight.CompareAndDelete(key, sent)

	response, err := r.client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", write.Expect)).Then(operation).Commit()
	if err != nil {
		r.leases.forget()
		return 0, r.failure(err)
	}
	// After a conflict too, so that the next try starts from what won.
	if err := r.catchUp(ctx, response.Header.Revision); err != nil {
		return 0, err
	}
	if !response.Succeeded || write.Data == nil && write.Expect == 0 {
		return 0, mvcc.ErrConflict
	}
	return response.Header.Revision, nil
}

func (r *Remote) operation(ctx context.Context, key string, sent *sentWrite) (clientv3.Op, error) {
	if sent.Data == nil {
		return clientv3.OpDelete(key), nil
	}
	unstamped, err := codec.Stamp(sent.Data, 0)
	if err != nil {
		return clientv3.Op{}, err
	}
	value, storageFormat, err := r.config.Format.Write(ctx, sent.Collection, key, unstamped)
	if err != nil {
		return clientv3.Op{}, err
	}
	sent.value, sent.StorageFormat = string(value), storageFormat
	if sent.Expires == 0 {
		return clientv3.OpPut(key, sent.value), nil
	}
	lease, err := r.leases.covering(ctx, r.client, time.Unix(0, sent.Expires).Sub(r.config.Now()))
	if err != nil {
		return clientv3.Op{}, r.failure(err)
	}
	sent.Expires = 0 // etcd deletes it, and the index only follows
	return clientv3.OpPut(key, sent.value, clientv3.WithLease(lease)), nil
}

// noteFailure keeps gRPC's error, which says why there is no connection. The client replaces it with the context's.
func (r *Remote) noteFailure(ctx context.Context, method string, in, out any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := call(ctx, method, in, out, conn, options...)
	if err != nil {
		r.lastFailure.Store(new(err))
	} else if r.lastFailure.Load() != nil {
		r.lastFailure.Store(nil)
	}
	return err
}

// failure marks an error as one of availability, unless it is etcd's verdict on the request.
func (r *Remote) failure(err error) error {
	if errors.Is(err, rpctypes.ErrRequestTooLarge) || errors.Is(err, rpctypes.ErrNoSpace) || errors.Is(err, rpctypes.ErrPermissionDenied) {
		return err
	}
	if cause := r.lastFailure.Load(); cause != nil && (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)) {
		err = *cause
	}
	return fmt.Errorf("%w: etcd at %s: %w", mvcc.ErrUnavailable, strings.Join(r.config.Servers, ","), err)
}
