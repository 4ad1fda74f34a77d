package registry

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/encoding/structwalk"
	"github.com/keelson/keelson/internal/observability/fastpath"
	"github.com/keelson/keelson/internal/resource"
)

// Decode reads the body of a create or update and fills in its defaults.
func (reg *Registry) Decode(req *resource.Request, format codec.Format, body []byte) (resource.Object, error) {
	return reg.decodeRequest(req, body, func() (resource.Object, codec.Decoded, error) { return reg.decode(req.Resource, format, body) })
}

// DecodeNew is Decode for a create. It also returns what CreateFrom needs, which may be nil.
func (reg *Registry) DecodeNew(req *resource.Request, format codec.Format, body []byte) (resource.Object, *Body, error) {
	r := req.Resource
	if !r.HasGeneratedSchema() {
		obj, err := reg.Decode(req, format, body)
		return obj, nil, err
	}
	digest, name := codec.DigestBesidesName(format, body)
	obj, err := reg.decodeRequest(req, body, func() (resource.Object, codec.Decoded, error) {
		if r.Type != reflect.TypeFor[corev1.Pod]() {
			return reg.decode(r, format, body)
		}
		var pod *corev1.Pod
		if fastpath.LikePods.Try(func() bool { pod = reg.likePods.copyOf(digest); return pod != nil }) {
			if name != nil {
				pod.Name = string(name) // on which no default of a Pod depends
			}
			return pod, codec.Decoded{}, nil
		}
		obj, decoded, err := reg.decode(r, format, body)
		if err == nil && len(decoded.StrictErrors) == 0 {
			reg.likePods.note(digest, obj.(*corev1.Pod))
		}
		return obj, decoded, err
	})
	return obj, &Body{digest}, err
}

// decodeRequest runs a decoder of a body, and turns what that finds into the request's warnings or its error.
func (reg *Registry) decodeRequest(req *resource.Request, body []byte, decode func() (resource.Object, codec.Decoded, error)) (resource.Object, error) {
	r := req.Resource
	step := req.Trace.Begin(resource.StepDefaults, "", "")
	obj, decoded, err := decode()
	var otherVersion *otherVersionError
	if err == nil || errors.As(err, &otherVersion) {
		err = cmp.Or(applyFieldValidation(req, decoded.StrictErrors), err)
	}
	switch {
	case err == nil:
		step.End(obj, nil)
		return obj, nil
	case errors.As(err, &otherVersion):
		return nil, apierrors.NewBadRequest(err.Error())
	case decoded.Recognized:
		return nil, badRequest("%s in version %q cannot be handled as a %s: %v",
			decoded.Kind.Kind, decoded.Kind.Version, r.Body.Kind, err)
	}
	return nil, badRequest("the object provided is unrecognized (must be of type %s): %v (%s)", r.Body.Kind, err, summary(body))
}

func (reg *Registry) decode(r *resource.Resource, format codec.Format, body []byte) (resource.Object, codec.Decoded, error) {
	if r.Unstructured() {
		return decodeUnstructured(r, format, body)
	}
	obj := r.Empty()
	decoded, err := reg.level.Codec().Decode(format, body, obj)
	if !decoded.Recognized {
		return nil, decoded, err
	}
	kind := &decoded.Kind
	kind.Kind = cmp.Or(kind.Kind, r.Body.Kind)
	if kind.Version == "" && (kind.Group == "" || kind.Group == r.Body.Group) {
		kind.Group, kind.Version = r.Body.Group, r.Body.Version
	}
	if r.Action != nil && kind.Version != "" && kind.Version == r.Action.OlderVersion {
		kind.Version = r.Body.Version
	}
	if *kind != r.Body {
		return nil, decoded, reg.wrongKind(r, *kind)
	}
	if err != nil {
		return nil, decoded, inOwnVersion(r, err)
	}
	obj.GetObjectKind().SetGroupVersionKind(r.Body)
	r.Default(obj)
	return obj, decoded, nil
}

// inOwnVersion has a decoder's error name the Go types of the resource's version, where it borrows those of another.
func inOwnVersion(r *resource.Resource, err error) error {
	mistyped, is := errors.AsType[*json.UnmarshalTypeError](err)
	if !is || !r.HasGeneratedSchema() || !r.Storage.Encoding.Converts {
		return err
	}
	named := structwalk.Elem(mistyped.Type, reflect.Pointer, reflect.Slice, reflect.Map)
	// Every version of an admission rule has these two from v1.
	if named.PkgPath() != r.Type.PkgPath() || named.Name() == "OperationType" || named.Name() == "ScopeType" {
		return err
	}
	return errors.New(strings.Replace(err.Error(), named.String(), r.Body.Version+"."+named.Name(), 1))
}

// An otherVersionError is about a body of the right kind in a version that the URL does not name.
type otherVersionError struct{ given, wanted schema.GroupVersion }

func (e *otherVersionError) Error() string {
	return fmt.Sprintf("the API version in the data (%s) does not match the expected API version (%s)", e.given, e.wanted)
}

// wrongKind words its errors as kube-apiserver does, which names its own Go packages.
func (reg *Registry) wrongKind(r *resource.Resource, given schema.GroupVersionKind) error {
	switch {
	case r.HasVersion(given.GroupVersion()) && given.Kind == r.Body.Kind:
		return &otherVersionError{given.GroupVersion(), r.Body.GroupVersion()}
	case reg.builtIn.Version(given.GroupVersion()).OfKind(given.Kind) != nil && schemeOf(given.Group) == schemeOf(r.GroupVersion.Group):
		group, _, _ := strings.Cut(r.Body.Group, ".")
		return fmt.Errorf("converting (%s.%s) to (%s.%s): unknown conversion",
			given.Version, given.Kind, cmp.Or(group, "core"), r.Body.Kind)
	}
	return runtime.NewNotRegisteredErrForKind(schemeOf(r.GroupVersion.Group), given)
}

// schemeOf names the one of kube-apiserver's three sets of kinds that has a group.
func schemeOf(group string) string {
	switch group {
	case "apiextensions.k8s.io":
		return "pkg/apiserver/apiserver.go:55"
	case "apiregistration.k8s.io":
		return "pkg/apiserver/scheme/scheme.go:28"
	}
	return "pkg/api/legacyscheme/scheme.go:30"
}

// applyFieldValidation does with unknown and duplicate fields what the request's fieldValidation asks.
func applyFieldValidation(req *resource.Request, strictErrors []error) error {
	if len(strictErrors) == 0 || req.FieldValidation == metav1.FieldValidationIgnore {
		return nil
	}
	if req.FieldValidation == metav1.FieldValidationStrict {
		return runtime.NewStrictDecodingError(strictErrors)
	}
	for _, strictError := range strictErrors {
		// A header holds one line, and YAML's complaints come as several.
		lines := strings.TrimPrefix(strictError.Error(), "yaml: unmarshal errors:\n")
		for line := range strings.SplitSeq(lines, "\n") {
			req.Notes.Warn(strings.TrimSpace(line))
		}
	}
	return nil
}

func summary(body []byte) string {
	const most = 30
	shown, more := body[:min(len(body), most)], ""
	if len(body) > most {
		more = " ..."
	}
	switch {
	case len(body) == 0:
		return "<empty>"
	case body[0] == '{':
		return string(shown) + more
	}
	return hex.EncodeToString(shown) + more
}

func badRequest(format string, args ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, args...))
}

func decodeUnstructured(r *resource.Resource, format codec.Format, body []byte) (resource.Object, codec.Decoded, error) {
	obj := &unstructured.Unstructured{}
	decoded, err := codec.Decode(format, body, obj)
	if err == nil && obj.GetKind() == "" {
		return nil, codec.Decoded{}, runtime.NewMissingKindErr(string(body))
	}
	if err != nil {
		return nil, decoded, err
	}
	given := decoded.Kind.GroupVersion()
	if given != r.GroupVersion && !r.HasVersion(given) {
		return nil, decoded, &otherVersionError{given, r.GroupVersion}
	}
	unknown, err := r.Prune(obj)
	for _, path := range unknown {
		decoded.StrictErrors = append(decoded.StrictErrors, errors.New(`unknown field "`+path+`"`))
	}
	if given != r.GroupVersion {
		return nil, decoded, &otherVersionError{given, r.GroupVersion}
	}
	r.Default(obj)
	return obj, decoded, err
}
