package rest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

func (x *exchange) readWriteOptions() {
	query := x.r.Query
	x.req.DryRun = len(query["dryRun"]) > 0
	x.req.FieldManager, x.req.FieldValidation = query.Get("fieldManager"), query.Get("fieldValidation")
}

func (x *exchange) listOptions() (*registry.ListOptions, error) {
	query := x.r.Query
	options := &registry.ListOptions{
		Watch:                x.req.Verb == resource.Watch,
		AllowWatchBookmarks:  x.r.Flag("allowWatchBookmarks"),
		SendInitialEvents:    x.optionalFlag("sendInitialEvents"),
		ResourceVersion:      query.Get("resourceVersion"),
		ResourceVersionMatch: metav1.ResourceVersionMatch(query.Get("resourceVersionMatch")),
		Continue:             query.Get("continue"),
	}
	var limit *int64
	var errs [4]error
	options.TimeoutSeconds, errs[0] = x.optionalNumber("timeoutSeconds")
	limit, errs[1] = x.optionalNumber("limit")
	options.LabelSelector, errs[2] = parseSelector("labelSelector", query, func(text string) (labels.Selector, error) {
		return validation.ParseLabelSelector(x.req.Level(), text)
	})
	options.FieldSelector, errs[3] = parseSelector("fieldSelector", query, fields.ParseSelector)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	options.Limit = ptr.Deref(limit, 0)

	watchList := x.r.Level.Enabled("WatchList")
	internalversion.SetListOptionsDefaults(options, watchList)
	if errs := listvalidation.ValidateListOptions(options, watchList); len(errs) > 0 {
		return nil, invalidOptions("ListOptions", errs)
	}
	if name := x.req.Name; name != "" {
		if options.FieldSelector.Empty() {
			options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, name)
		} else if selected, _ := options.FieldSelector.RequiresExactMatch(metav1.ObjectNameField); selected != name {
			return nil, badRequest("fieldSelector metadata.name doesn't match requested name")
		}
	}
	return options, nil
}

// Every write is matched against the selectors of watches, so one client's must not be free to grow.
const (
	maxSelectorBytes = 256 << 10
	maxSelectorTerms = 1000
)

func parseSelector[Selector any](parameter string, query url.Values, parse func(string) (Selector, error)) (none Selector, err error) {
	text := query.Get(parameter)
	if len(text) > maxSelectorBytes {
		return none, fmt.Errorf("%s has %d bytes, and the limit is %d", parameter, len(text), maxSelectorBytes)
	}
	// The values in a label selector's parentheses are one term. In a field selector a parenthesis is plain text.
	terms, inSet := 1, false
	for _, c := range []byte(text) {
		if c == '(' || c == ')' {
			inSet = c == '(' && parameter == "labelSelector"
		} else if c == ',' && !inSet {
			terms++
		}
	}
	if terms > maxSelectorTerms {
		return none, fmt.Errorf("%s has %d terms, and the limit is %d", parameter, terms, maxSelectorTerms)
	}
	return parse(text)
}

// deleteOptions reads the options from the body, or from the query if there is no body.
func (x *exchange) deleteOptions() (*metav1.DeleteOptions, error) {
	body, err := x.readBody()
	if err != nil {
		return nil, err
	}
	options := &metav1.DeleteOptions{}
	if len(body) > 0 {
		err = x.decodeDeleteOptions(body, options)
	} else {
		err = x.parseDeleteOptions(options)
	}
	if err != nil {
		return nil, err
	}
	if !x.r.Level.Enabled("AllowUnsafeMalformedObjectDeletion") {
		options.IgnoreStoreReadErrorWithClusterBreakingPotential = nil
	}
	if errs := metavalidation.ValidateDeleteOptions(options); len(errs) > 0 {
		return nil, invalidOptions("DeleteOptions", errs)
	}
	options.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("DeleteOptions"))
	x.req.DryRun = len(options.DryRun) > 0
	if len(body) > 0 {
		x.r.Exchanged.NoteRequest(options)
	}
	return options, nil
}

func (x *exchange) decodeDeleteOptions(body []byte, options *metav1.DeleteOptions) error {
	format, err := parseBodyFormat(x.r, codec.JSON, codec.YAML, codec.Protobuf)
	if err != nil {
		return err
	}
	decoded, err := x.r.Level.Codec().Decode(format, body, options)
	if kind := decoded.Kind; kind.Kind != "" && kind.Kind != "DeleteOptions" {
		err = runtime.NewNotRegisteredErrForKind("pkg/apis/meta/internalversion/scheme/register.go:27", kind)
	}
	if err != nil && x.r.Level.AtLeast(35) {
		return apierrors.NewBadRequest(err.Error())
	}
	return err
}

func (x *exchange) parseDeleteOptions(options *metav1.DeleteOptions) (err error) {
	query := x.r.Query
	if options.GracePeriodSeconds, err = x.optionalNumber("gracePeriodSeconds"); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	options.DryRun, options.OrphanDependents = query["dryRun"], x.optionalFlag("orphanDependents")
	options.IgnoreStoreReadErrorWithClusterBreakingPotential = x.optionalFlag(ignoreReadErrors)
	if query.Has("propagationPolicy") {
		options.PropagationPolicy = ptr.To(metav1.DeletionPropagation(query.Get("propagationPolicy")))
	}
	if query.Has("uid") || query.Has("resourceVersion") {
		options.Preconditions = &metav1.Preconditions{}
	}
	if query.Has("uid") {
		options.Preconditions.UID = ptr.To(types.UID(query.Get("uid")))
	}
	if query.Has("resourceVersion") {
		options.Preconditions.ResourceVersion = ptr.To(query.Get("resourceVersion"))
	}
	return nil
}

func (x *exchange) optionalFlag(name string) *bool {
	if !x.r.Query.Has(name) {
		return nil
	}
	return ptr.To(x.r.Flag(name))
}

func (x *exchange) optionalNumber(name string) (*int64, error) {
	if !x.r.Query.Has(name) {
		return nil, nil
	}
	number, err := strconv.ParseInt(x.r.Query.Get(name), 10, 64)
	return &number, err
}

func invalidOptions(kind string, errs field.ErrorList) error {
	return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: kind}, "", errs)
}

func (x *exchange) bodyFormat() (codec.Format, error) {
	if !x.req.Resource.HasProtobuf() {
		return parseBodyFormat(x.r, codec.JSON, codec.YAML)
	}
	return parseBodyFormat(x.r, codec.JSON, codec.YAML, codec.Protobuf)
}

func parseBodyFormat(r *request.Request, accepted ...codec.Format) (codec.Format, error) {
	header := cmp.Or(r.Header.Get("Content-Type"), string(codec.JSON))
	if format := codec.Format(header); slices.Contains(accepted, format) {
		return format, nil
	}
	if media, _, err := mime.ParseMediaType(header); err == nil && slices.Contains(accepted, codec.Format(media)) {
		return codec.Format(media), nil
	}
	return "", errUnsupportedMedia(accepted...)
}

func (x *exchange) readBody() ([]byte, error) {
	r := x.r
	if r.ContentLength == 0 {
		return nil, nil
	}
	defer request.Interrupt(r.Context(), http.NewResponseController(x.w).SetReadDeadline, 0)()
	// A declared length is trusted only so far, since declaring costs a client nothing.
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), 64<<10)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(r.Body, resource.MaxBodyBytes+1)); err != nil {
		return nil, cmp.Or(r.Context().Err(), badRequest("cannot read the request's body: %v", err))
	}
	if body.Len() > resource.MaxBodyBytes {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("limit is %d", resource.MaxBodyBytes))
	}
	return body.Bytes(), nil
}
