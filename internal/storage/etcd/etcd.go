// Package etcd makes a store a replica of an etcd cluster, which kube-apiserver and other replicas may share.
// It sends only the kinds of request that kube-apiserver sends, so kine and etcd's gRPC proxy serve it too.
//
// Only the watch changes the index: a write goes to etcd, and returns once it
// has come back. A consistent read first learns etcd's revision and waits for
// the index to reach it; the reads that wait at one time share one request.
//
//	members.go     which member is asked
//	commit.go      writes
//	barrier.go     consistent reads
//	follow.go      the watch, and what happens when etcd contradicts the copy
//	unreadable.go  values that cannot be decoded or decrypted
package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// Config says which etcd to use, and how.
type Config struct {
	Servers []string
	TLS     *tls.Config
	// Dial, if set, makes the connections.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Prefix is the key under which all objects are.
	Prefix string
	// Holds, if set, says which collections this etcd is for. The keys of others are left alone.
	Holds func(collection string) bool
	// CompactEvery is how often etcd's history is compacted, and how much of it is kept. 0 leaves that to others.
	CompactEvery time.Duration
	// Timeout bounds one exchange with etcd, an election included. The default is 7 seconds.
	Timeout time.Duration
	Format  Format
	// Logger is told of every failure, so it should limit its rate.
	Logger *slog.Logger
	// Observe, if set, is told of each request, by kube-apiserver's name for the operation. collection is empty if it is about all.
	Observe func(operation, collection string, took time.Duration, err error)
	Now     func() time.Time
}

// A Format maps between etcd's keys and values and the store's.
type Format interface {
	// Locate splits a key, without the prefix. It reports false for one that holds no object that we know.
	Locate(path string) (collection, key string, known bool)
	// Read and Write get the whole key too, to which encryption binds a value.
	// Read fails with mvcc.ErrUnavailable if it needs a service that is away, and waits for one only as long as ctx lasts.
	Read(ctx context.Context, collection, etcdKey string, value []byte) ([]byte, mvcc.Header, error)
	Write(ctx context.Context, collection, etcdKey string, data []byte) (value []byte, storageFormat string, err error)
}

// Keys under the prefix that hold no object.
const (
	// ownKeys begins the name of each that keelson writes.
	ownKeys = "keelson-"
	// unfinishedKey is there from the first write of an import until all of it has been read back.
	unfinishedKey = ownKeys + "unfinished-migration"
	// progressKey is written only to send a revision down the watch.
	progressKey = ownKeys + "progress"
	// kineHealthKey is kine's.
	kineHealthKey = "health"
)

// A Remote is a connection to etcd. It implements mvcc.Remote.
type Remote struct {
	config  Config
	members *members
	replica mvcc.Replica

	// starting bounds Follow.
	starting context.Context
	running  context.Context
	close    func() error
	stop     context.CancelFunc
	workers  sync.WaitGroup

	follower   follower
	unreadable unreadableValues
	barrier    barrier
	leases     leases
	// inFlight holds this server's writes by key, so that they come back with their author and without decoding.
	inFlight sync.Map // of string to *sentWrite
	// importing says that the mark of an unfinished import is this remote's own.
	importing bool
}

// Connect returns a remote that has not yet spoken to etcd. ctx bounds only the first reading of it.
func Connect(ctx context.Context, config Config) (*Remote, error) {
	config.Prefix = strings.TrimSuffix("/"+strings.Trim(config.Prefix, "/"), "/") + "/"
	config.Timeout = cmp.Or(config.Timeout, 7*time.Second)
	members, err := connectMembers(&config)
	if err != nil {
		return nil, fmt.Errorf("cannot use etcd (%w): check --etcd-servers", err)
	}
	r := &Remote{config: config, members: members, starting: ctx}
	r.barrier.asked = make(chan struct{}, 1)
	r.follower.distrust()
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
	return r.members.close()
}

// client returns that of the member which last answered first.
func (r *Remote) client() *clientv3.Client { return r.members.preferred.Load().client }

// Key returns where in etcd an object is.
func (r *Remote) Key(collection, key string) string { return r.config.Prefix + collection + "/" + key }

// locate splits a whole key. It reports false for one that holds no object of this etcd's.
func (r *Remote) locate(etcdKey string) (collection, key string, known bool) {
	collection, key, known = r.config.Format.Locate(strings.TrimPrefix(etcdKey, r.config.Prefix))
	return collection, key, known && (r.config.Holds == nil || r.config.Holds(collection))
}

// Size returns the bytes that etcd's database takes on disk.
func (r *Remote) Size(ctx context.Context) (int64, error) {
	status, err := r.members.preferred.Load().status(ctx)
	if err != nil {
		return 0, r.failure(err)
	}
	return status.DbSize, nil
}

// observe counts a request that began at start, and logs its failure.
func (r *Remote) observe(operation, collection string, start time.Time, err error) {
	if r.config.Observe != nil {
		r.config.Observe(operation, collection, time.Since(start), err)
	}
	if err != nil && r.running.Err() == nil {
		r.config.Logger.Warn("a request to etcd failed", "operation", operation, "error", r.failure(err))
	}
}

// failure marks an error as one of availability, unless it is etcd's verdict on the request.
func (r *Remote) failure(err error) error {
	switch {
	case errors.Is(err, rpctypes.ErrRequestTooLarge):
		return mvcc.ErrTooLarge
	case errors.Is(err, rpctypes.ErrNoSpace), errors.Is(err, rpctypes.ErrPermissionDenied), errors.Is(err, mvcc.ErrUnavailable):
		return err
	case status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max"):
		// Far above its limit, etcd does not even read the request.
		return mvcc.ErrTooLarge
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		err = cmp.Or(r.members.preferred.Load().lastFailure(), err)
	}
	return fmt.Errorf("%w: etcd at %s: %w", mvcc.ErrUnavailable, strings.Join(r.config.Servers, ","), err)
}

// pause reports false if the remote is closed first.
func (r *Remote) pause(d time.Duration) bool {
	select {
	case <-r.running.Done():
		return false
	case <-time.After(d):
		return true
	}
}
