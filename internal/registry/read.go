package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/packed"
)

// ListOptions are those of a list or watch, with the selectors parsed.
type ListOptions = internalversion.ListOptions

// A Listing is a list, or one page of it.
type Listing struct {
	Meta    metav1.ListMeta
	Entries []*mvcc.Entry
}

// tooLargeVersionTimeout is how long a read waits for a resourceVersion that the store has not reached.
const tooLargeVersionTimeout = 3 * time.Second

// Get returns an object as it is now, which is not before the resourceVersion.
func (reg *Registry) Get(req *resource.Request, resourceVersion string) (resource.Result, error) {
	if source := req.Resource.Rules.Source; source != nil {
		obj, err := source.Get(req)
		if err != nil {
			return resource.Result{}, err
		}
		// The source may keep its object, and rendering changes it.
		return resource.Result{Object: obj.DeepCopyObject()}, nil
	}
	version, err := parseVersionOption(resourceVersion)
	if err != nil {
		return resource.Result{}, err
	}
	if err := reg.awaitRevision(req, version); err != nil {
		return resource.Result{}, err
	}
	entry := reg.current(req)
	switch {
	case entry == nil:
		return resource.Result{}, errNotFound(req)
	case req.Resource.Scale != nil:
		return scaleResult(req, entry)
	}
	return resource.Result{Entry: entry}, nil
}

// List returns the objects that the options select, all from one revision.
func (reg *Registry) List(req *resource.Request, options *ListOptions) (Listing, error) {
	query, err := queryOf(req, options)
	if err != nil {
		return Listing{}, err
	}
	if req.Resource.Rules.Source != nil {
		return listSource(req, query)
	}
	window, err := reg.window(req, options)
	if err != nil {
		return Listing{}, err
	}
	if window.Revision != 0 {
		if _, hidden := reg.HiddenPast(req, window.Revision); hidden {
			return Listing{}, listExpired(req, options, window)
		}
	}
	page, err := reg.store.List(query, window)
	if errors.Is(err, mvcc.ErrCompacted) {
		return Listing{}, listExpired(req, options, window)
	}
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Meta: metav1.ListMeta{ResourceVersion: formatVersion(page.Revision)}, Entries: page.Entries}
	if page.More {
		listing.Meta.Continue = continueToken(req, page.Revision, page.Entries[len(page.Entries)-1].Key+"\x00")
	}
	if page.Remaining > 0 {
		listing.Meta.RemainingItemCount = &page.Remaining
	}
	return listing, nil
}

// window works out which revision and keys a list is of.
func (reg *Registry) window(req *resource.Request, options *ListOptions) (mvcc.Window, error) {
	window := mvcc.Window{Limit: int(options.Limit)}
	if options.Continue != "" {
		if options.ResourceVersion != "" && options.ResourceVersion != "0" {
			return window, badRequest("specifying resource version is not allowed when using continue")
		}
		var err error
		if window.Revision, window.From, err = parseContinueToken(req, options.Continue); err != nil {
			return window, badRequest("invalid continue token: %v", err)
		}
		return window, reg.awaitRevision(req, window.Revision)
	}
	version, err := parseVersionOption(options.ResourceVersion)
	if err != nil {
		return window, badRequest("invalid resource version: %v", err)
	}
	switch match := options.ResourceVersionMatch; {
	case options.ResourceVersion == "0":
		window.Limit = 0 // as kube-apiserver does, when it answers from its cache
	case match == metav1.ResourceVersionMatchExact, match == "" && options.Limit > 0:
		window.Revision = version
	}
	return window, reg.awaitRevision(req, version)
}

func listExpired(req *resource.Request, options *ListOptions, window mvcc.Window) error {
	if options.Continue == "" {
		return apierrors.NewResourceExpired("The resourceVersion for the provided list is too old.")
	}
	err := apierrors.NewResourceExpired("The provided continue parameter is too old to display a consistent list result. " +
		"You can start a new list without the continue parameter, or use the continue token in this response to " +
		"retrieve the remainder of the results. Continuing with the provided token results in an inconsistent list - " +
		"objects that were created, modified, or deleted between the time the first chunk was returned and now may " +
		"show up in the list.")
	err.ErrStatus.Continue = continueToken(req, latestRevision, window.From)
	return err
}

func listSource(req *resource.Request, query mvcc.Query) (Listing, error) {
	r := req.Resource
	objects, err := r.Rules.Source.List(req)
	if err != nil {
		return Listing{}, err
	}
	var listing Listing
	for _, obj := range objects {
		data, err := r.Storage.Encoding.Encode(req.Context, obj)
		if err != nil {
			return Listing{}, err
		}
		entry := &mvcc.Entry{Key: mvcc.Key(obj.GetNamespace(), obj.GetName()), Body: packed.Plain(data), Header: r.Header(obj)}
		listing.Entries = append(listing.Entries, entry)
	}
	listing.Entries = slices.DeleteFunc(listing.Entries, func(e *mvcc.Entry) bool { return !query.Matches(e) })
	return listing, nil
}

// awaitRevision waits a little for the store to be at a revision.
func (reg *Registry) awaitRevision(req *resource.Request, revision int64) error {
	store := reg.storeOf(req.Resource)
	if revision <= store.Revision() {
		return nil
	}
	ctx, cancel := context.WithTimeout(req.Context, tooLargeVersionTimeout)
	defer cancel()
	// A replica learns of revisions that changed no object only by asking.
	_ = store.Barrier(ctx)
	if store.Await(ctx, revision) == nil {
		return nil
	}
	err := apierrors.NewTimeoutError(fmt.Sprintf("Too large resource version: %d, current: %d", revision, store.Revision()), 1)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{
		{Type: metav1.CauseTypeResourceVersionTooLarge, Message: "Too large resource version"},
	}
	return err
}

func parseVersionOption(text string) (int64, error) {
	version, err := parseVersion(text)
	if err != nil {
		return 0, field.Invalid(field.NewPath("resourceVersion"), text, err.Error())
	}
	return version, nil
}
