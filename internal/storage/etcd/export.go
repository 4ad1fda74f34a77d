package etcd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/packed"
)

// This file and import.go move everything out of and into etcd. They are for a Remote that no store follows.

// Count returns how many keys there are in a collection, and etcd's revision.
func (r *Remote) Count(ctx context.Context, collection string) (keys, revision int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	if _, err := r.revision(ctx); err != nil {
		return 0, 0, r.unreachable(err)
	}
	response, err := r.client().Get(ctx, r.Key(collection, ""), clientv3.WithPrefix(), clientv3.WithCountOnly())
	if err != nil {
		return 0, 0, r.unreachable(err)
	}
	return response.Count, response.Header.Revision, nil
}

// An Export is all that is under the prefix at one revision.
type Export struct {
	Revision int64
	// Records have the time that is left of their leases. One that cannot be read says so in its header.
	Records []mvcc.Record
	// Unknown lists the keys, without the prefix, that the format does not know.
	Unknown []string

	written map[string]int64
}

// Export reads everything.
func (r *Remote) Export(ctx context.Context, progress mvcc.Progress) (*Export, error) {
	defer context.AfterFunc(ctx, r.stop)()
	export := &Export{written: map[string]int64{}}
	expiries := map[int64]int64{0: 0}
	var err error
	export.Revision, err = r.scan(func(kv *mvccpb.KeyValue, total int) (err error) {
		export.written[string(kv.Key)] = kv.ModRevision
		progress("reading etcd", len(export.written), total)
		if _, known := expiries[kv.Lease]; !known {
			if expiries[kv.Lease], err = r.expiry(clientv3.LeaseID(kv.Lease)); err != nil {
				return err
			}
		}
		return r.addTo(export, kv, expiries[kv.Lease])
	})
	return export, r.bulkFailure(ctx, err)
}

// expiry returns when a lease ends, in Unix nanoseconds.
func (r *Remote) expiry(lease clientv3.LeaseID) (int64, error) {
	ctx, cancel := context.WithTimeout(r.running, r.config.Timeout)
	defer cancel()
	left, err := r.client().TimeToLive(ctx, lease)
	if err != nil && strings.Contains(err.Error(), "lease time to live is not supported") {
		// In kine, a lease's ID is its whole time to live.
		left, err = &clientv3.LeaseTimeToLiveResponse{TTL: int64(lease)}, nil
	}
	if err != nil {
		return 0, err
	}
	return r.config.Now().Add(time.Duration(left.TTL) * time.Second).UnixNano(), nil
}

func (r *Remote) addTo(export *Export, kv *mvccpb.KeyValue, expires int64) error {
	path := strings.TrimPrefix(string(kv.Key), r.config.Prefix)
	collection, key, known := r.config.Format.Locate(path)
	if !known {
		export.Unknown = append(export.Unknown, path)
		return nil
	}
	data, header, err := r.config.Format.Read(r.running, collection, string(kv.Key), kv.Value)
	if err == nil {
		data, err = codec.Stamp(data, kv.ModRevision)
	}
	if errors.Is(err, mvcc.ErrUnavailable) {
		return err
	} else if err != nil {
		header.Unreadable = describeUnreadable(string(kv.Key), err)
	}
	header.Expires = expires
	entry := &mvcc.Entry{Key: key, Revision: kv.ModRevision, Body: packed.Plain(data), Header: header}
	export.Records = append(export.Records, mvcc.Record{Collection: collection, Entry: entry})
	return nil
}

// CheckUnchanged fails if anything but the end of a lease has happened under the prefix since an export.
func (r *Remote) CheckUnchanged(ctx context.Context, export *Export) error {
	defer context.AfterFunc(ctx, r.stop)()
	missing := maps.Clone(export.written)
	var changed string
	_, err := r.scan(func(kv *mvccpb.KeyValue, _ int) error {
		delete(missing, string(kv.Key))
		if export.written[string(kv.Key)] != kv.ModRevision {
			changed = string(kv.Key)
		}
		return nil
	})
	if err != nil {
		return r.bulkFailure(ctx, err)
	}
	for _, record := range export.Records {
		if key := r.Key(record.Collection, record.Entry.Key); missing[key] != 0 && record.Entry.Expires == 0 {
			changed = key
		}
	}
	if changed != "" {
		return errInUse(changed)
	}
	return nil
}

// ErrInUse reports that a server is writing to etcd while all of it is being moved.
var ErrInUse = errors.New("a server is still using etcd")

func errInUse(key string) error {
	return fmt.Errorf("%w, and has changed %s: stop every server, and try again", ErrInUse, key)
}

// bulkFailure adds etcd's address to an error that came from etcd.
func (r *Remote) bulkFailure(ctx context.Context, err error) error {
	switch {
	case err == nil, errors.Is(err, ErrUnfinished), errors.Is(err, ErrInUse), errors.Is(err, ErrNotEmpty), errors.Is(err, errNoRoom):
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return r.failure(err)
}

// Check reads everything and writes nothing. It returns each object's key, with why it cannot
// be read if it cannot, and what would keep a server from starting.
func (r *Remote) Check(ctx context.Context) ([]mvcc.Record, error) {
	defer context.AfterFunc(ctx, r.stop)()
	var records []mvcc.Record
	_, err := r.scan(func(kv *mvccpb.KeyValue, _ int) error {
		collection, key, known := r.locate(string(kv.Key))
		if !known {
			return nil
		}
		entry := &mvcc.Entry{Key: key}
		if _, _, err := r.config.Format.Read(r.running, collection, string(kv.Key), kv.Value); err != nil {
			entry.Unreadable = describeUnreadable(string(kv.Key), err)
		}
		records = append(records, mvcc.Record{Collection: collection, Entry: entry})
		return nil
	})
	if err != nil && !errors.Is(err, ErrUnfinished) {
		return nil, r.unreachable(err)
	}
	return records, errors.Join(err, r.members.checkVersion(r.running))
}
