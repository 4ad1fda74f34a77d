package registry

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A Stream is an open watch. It ends with its request's context.
type Stream struct {
	// Failure, if set, is to be sent as the only event, and the rest is unset.
	Failure error
	// Initial are the objects to report as added, as they were at Revision.
	Initial []*mvcc.Entry
	// Revision is the one after which Watcher reports changes.
	Revision int64
	Watcher  *mvcc.Watcher
}

// Watch opens a stream of the changes to what the options select. The options have their defaults.
func (reg *Registry) Watch(req *resource.Request, options *ListOptions) (Stream, error) {
	query, err := queryOf(req, options)
	if err != nil {
		return Stream{}, err
	}
	version, err := parseVersionOption(options.ResourceVersion)
	if err != nil {
		return Stream{}, err
	}
	stream := Stream{Revision: version}
	if ptr.Deref(options.SendInitialEvents, false) {
		if err := reg.awaitRevision(req, version); err != nil {
			return Stream{Failure: err}, nil
		}
		page, err := reg.store.List(query, mvcc.Window{})
		if err != nil {
			return Stream{}, err
		}
		stream.Initial, stream.Revision = page.Entries, page.Revision
	} else if version == 0 {
		stream.Revision = reg.RevisionOf(req.Resource)
	} else if boundary, hidden := reg.HiddenPast(req, version); hidden {
		return expiredStream(version, boundary.Revision), nil
	}
	stream.Watcher, err = reg.store.Watch(req.Context, query, stream.Revision)
	if errors.Is(err, mvcc.ErrCompacted) {
		return expiredStream(stream.Revision, reg.store.CompactRevision(query.Collection)), nil
	}
	return stream, err
}

func expiredStream(asked, oldest int64) Stream {
	return Stream{Failure: apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", asked, oldest))}
}
