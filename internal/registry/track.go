package registry

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/level"
)

// A tracker keeps the managedFields of one row.
type tracker struct {
	upstream *managedfields.FieldManager
	// fast takes the usual write. It is nil if equal objects of the kind may have different JSON.
	fast *fieldmanager.Tracker
	// blank is the JSON of the object that a create replaces.
	blank string
}

// trackerOf returns the row's tracker, which is built on first use.
func (reg *Registry) trackerOf(r *Resource) (*tracker, error) {
	if built := r.tracker.Load(); built != nil {
		return built, nil
	}
	var resetFields map[fieldpath.APIVersion]fieldpath.Filter
	if len(r.Rules.ResetFields) > 0 {
		paths := fieldpath.NewSet()
		for _, dotted := range r.Rules.ResetFields {
			paths.Insert(FieldPath(strings.Split(dotted, ".")))
		}
		resetFields = map[fieldpath.APIVersion]fieldpath.Filter{
			fieldpath.APIVersion(r.GroupVersion.String()): fieldpath.NewExcludeSetFilter(paths),
		}
		// A custom resource resets its fields only in the version of the request, so owners in another still conflict.
		for gv := range r.Main().versions {
			resetFields[fieldpath.APIVersion(gv.String())] = fieldpath.NewExcludeSetFilter(paths)
		}
	}
	types, build, scheme := reg.types, managedfields.NewDefaultFieldManager, resourceScheme{r}
	if r.Schema != nil && r.Body == r.Main().Body {
		var err error
		if types, err = r.Schema.Types(); err != nil {
			return nil, err
		}
	}
	if r.Unstructured() {
		build = managedfields.NewDefaultCRDFieldManager
	}
	upstream, err := build(types, scheme, scheme, scheme, r.Body, r.Body.GroupVersion(), r.Subresource, resetFields)
	if err != nil {
		return nil, err
	}
	built := &tracker{upstream: upstream}
	if empty, err := types.ObjectToTyped(r.New()); err == nil && !holdsRawJSON(r.Type) {
		built.fast = fieldmanager.New(empty.Schema(), empty.TypeRef(), r.Body.GroupVersion().String(), r.Subresource, r.Rules.ResetFields, &reg.tracked)
		if built.blank, err = level.JSONText(r.New()); err != nil {
			return nil, err
		}
	}
	r.tracker.Store(built)
	return built, nil
}

func FieldPath(names []string) fieldpath.Path {
	path := make(fieldpath.Path, len(names))
	for i := range names {
		path[i].FieldName = &names[i]
	}
	return path
}

// track records in obj's managedFields that the request owns what differs from old, which may be nil.
func (reg *Registry) track(req *Request, obj, old Object) (Object, error) {
	tracker, err := reg.trackerOf(req.Resource)
	if err != nil {
		return nil, err
	}
	if old == nil && tracker.fast != nil && managedFieldsOf(obj) == nil && reg.trackCreateFast(req, tracker, obj) {
		return obj, nil
	}
	if old == nil {
		old = req.Resource.New()
	}
	if tracker.fast != nil && reg.trackUpdateFast(req, tracker.fast, obj, old) {
		return obj, nil
	}
	began := time.Now()
	tracked, err := trackWithLibrary(req, tracker.upstream, obj, old)
	if err != nil {
		// An object that does not fit its schema is still written, and loses its owners.
		obj.SetManagedFields(nil)
		return obj, nil
	}
	reg.useServerClock(req, tracked.(Object), metav1.ManagedFieldsOperationUpdate, began)
	return tracked.(Object), nil
}

func trackWithLibrary(req *Request, tracker *managedfields.FieldManager, obj, old Object) (runtime.Object, error) {
	condense := req.Resource.Rules.AbbreviateForTracking
	if condense == nil {
		return tracker.Update(old, obj, managerOf(req))
	}
	tracked, err := tracker.Update(condense(old), condense(obj), managerOf(req))
	if err == nil {
		obj.SetManagedFields(tracked.(Object).GetManagedFields())
	}
	return obj, err
}

// managerOf returns the request's field manager, which defaults to the product in its User-Agent.
func managerOf(req *Request) string {
	if req.FieldManager != "" {
		return req.FieldManager
	}
	product, _, _ := strings.Cut(req.UserAgent, "/")
	var name []byte
	for _, letter := range product {
		if len(name)+utf8.RuneLen(letter) > metavalidation.FieldManagerMaxLength {
			break
		}
		if unicode.IsPrint(letter) {
			name = utf8.AppendRune(name, letter)
		}
	}
	return string(name)
}
