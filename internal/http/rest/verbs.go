package rest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
)

func (x *exchange) get() error {
	if x.r.Flag("export") {
		return badRequest("the export parameter, deprecated since v1.14, is no longer supported")
	}
	result, err := x.Registry.Get(x.req, x.r.Query.Get("resourceVersion"))
	if err != nil {
		return err
	}
	return x.sendResult(http.StatusOK, result)
}

func (x *exchange) list() error {
	options, err := x.listOptions()
	if err != nil {
		return err
	}
	listing, err := x.Registry.List(x.req, options)
	if err != nil {
		return err
	}
	return x.sendList(listing)
}

func (x *exchange) create() error {
	format, body, err := x.readObject("CreateOptions")
	if err != nil {
		return err
	}
	obj, source, err := x.Registry.DecodeNew(x.req, format, body)
	if err != nil {
		return err
	}
	x.r.Exchanged.NoteRequest(obj)
	return x.sendWritten(x.Registry.CreateFrom(x.req, obj, source))
}

func (x *exchange) update() error {
	format, body, err := x.readObject("UpdateOptions")
	if err != nil {
		return err
	}
	obj, err := x.Registry.Decode(x.req, format, body)
	if err != nil {
		return err
	}
	x.r.Exchanged.NoteRequest(obj)
	x.req.MayCreate = x.mayCreate
	return x.sendWritten(x.Registry.Update(x.req, obj))
}

// readObject reads the body of a create or an update, and its options.
func (x *exchange) readObject(optionsKind string) (codec.Format, []byte, error) {
	format, err := x.bodyFormat()
	if err != nil {
		return "", nil, err
	}
	body, err := x.readBody()
	if err != nil {
		return "", nil, err
	}
	x.readWriteOptions()
	errs := metavalidation.ValidateCreateOptions(&metav1.CreateOptions{
		DryRun: x.r.Query["dryRun"], FieldManager: x.req.FieldManager, FieldValidation: x.req.FieldValidation,
	})
	if len(errs) > 0 {
		return "", nil, invalidOptions(optionsKind, errs)
	}
	return format, body, nil
}

func (x *exchange) patch() error {
	media, _, _ := strings.Cut(x.r.Header.Get("Content-Type"), ";")
	patchType, accepted := types.PatchType(strings.TrimSpace(media)), x.req.Resource.PatchTypes()
	if !slices.Contains(accepted, patchType) {
		if !x.req.Resource.HasRoutes() {
			return errUnsupportedMedia(accepted...)
		}
		return ErrGeneric(http.StatusUnsupportedMediaType, "415: Unsupported Media Type")
	}
	body, err := x.readBody()
	if err != nil {
		return err
	}
	x.readWriteOptions()
	options := &metav1.PatchOptions{
		DryRun: x.r.Query["dryRun"], FieldManager: x.req.FieldManager, FieldValidation: x.req.FieldValidation,
		Force: x.optionalFlag("force"),
	}
	if errs := metavalidation.ValidatePatchOptions(options, patchType); len(errs) > 0 {
		return invalidOptions("PatchOptions", errs)
	}
	x.notePatch(body)
	x.req.MayCreate = x.mayCreate
	return x.sendWritten(x.Registry.Patch(x.req, patchType, body, ptr.Deref(options.Force, false)))
}

func (x *exchange) sendWritten(result resource.Result, err error) error {
	if err != nil {
		return err
	}
	code := http.StatusOK
	if result.Created {
		code = http.StatusCreated
	}
	if status, ok := result.Object.(*metav1.Status); ok {
		status.Code = cmp.Or(status.Code, int32(code))
	}
	return x.sendResult(code, result)
}

func (x *exchange) delete() error {
	options, err := x.deleteOptions()
	if err != nil {
		return err
	}
	if ptr.Deref(options.IgnoreStoreReadErrorWithClusterBreakingPotential, false) {
		return x.deleteUnreadable()
	}
	result, err := x.Registry.Delete(x.req, options)
	if err != nil {
		return err
	}
	if !result.Deleted && !ptr.Deref(options.OrphanDependents, true) {
		return x.sendResult(http.StatusAccepted, result)
	}
	return x.sendResult(http.StatusOK, result)
}

// ignoreReadErrors is the option of a delete that removes an object which cannot be read, whatever its finalizers.
const ignoreReadErrors = "ignoreStoreReadErrorWithClusterBreakingPotential"

func (x *exchange) deleteUnreadable() error {
	const verb = "unsafe-delete-ignore-read-errors"
	r, target := x.r, x.req.Resource.GroupResource()
	r.Notes.Annotate("apiserver.k8s.io/unsafe-delete-ignore-read-error", "")
	if x.req.DryRun && !r.Level.AtLeast(37) {
		return invalidOptions("DeleteOptions", field.ErrorList{field.Invalid(field.NewPath(ignoreReadErrors), true, "cannot be set together with .dryRun")})
	}
	decision, reason, err := x.Authorizer.Authorize(r.Context(), authorizer.AttributesRecord{
		User: r.User, Verb: verb, ResourceRequest: true,
		APIGroup: r.Group, APIVersion: r.Version, Resource: r.Resource, Namespace: x.req.Namespace, Name: r.Name,
	})
	switch {
	case err != nil:
		return apierrors.NewForbidden(target, r.Name, fmt.Errorf("error while checking permission for %q, %w", verb, err))
	case decision != authorizer.DecisionAllow:
		return apierrors.NewForbidden(target, r.Name, fmt.Errorf("not permitted to do %q, reason: %s", verb, reason))
	}
	result, err := x.Registry.DeleteUnreadable(x.req)
	if err != nil {
		return err
	}
	return x.sendResult(http.StatusOK, result)
}

func (x *exchange) deleteCollection() error {
	selection, err := x.listOptions()
	if err != nil {
		return err
	}
	options, err := x.deleteOptions()
	if err != nil {
		return err
	}
	if ptr.Deref(options.IgnoreStoreReadErrorWithClusterBreakingPotential, false) {
		return invalidOptions("DeleteOptions", field.ErrorList{
			field.Invalid(field.NewPath(ignoreReadErrors), true, "is not allowed with DELETECOLLECTION, try again after removing the option"),
		})
	}
	listing, err := x.Registry.DeleteCollection(x.req, selection, options)
	if err != nil {
		return err
	}
	return x.sendList(listing)
}
