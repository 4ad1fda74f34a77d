package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	jsonserializer "k8s.io/apimachinery/pkg/runtime/serializer/json"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// A Format is an encoding on the wire, named by its media type.
type Format string

// The formats.
const (
	JSON     Format = "application/json"
	YAML     Format = "application/yaml"
	Protobuf Format = "application/vnd.kubernetes.protobuf"
)

// Decoded says what a body claimed to be, and what a strict reader objects to in it.
type Decoded struct {
	// Kind is as the body gives it, and may be incomplete.
	Kind schema.GroupVersionKind
	// Recognized is false if the body could not be read as far as its kind.
	Recognized bool
	// StrictErrors are the unknown and duplicate fields.
	StrictErrors []error
}

// Decode reads a body into an empty object. Fields that the release lacks are unknown to it.
func (c *Codec) Decode(format Format, body []byte, into runtime.Object) (Decoded, error) {
	switch format {
	case Protobuf:
		return c.decodeProtobuf(body, into)
	case YAML:
		converted, duplicates, err := YAMLToJSON(body)
		if err != nil {
			return Decoded{}, err
		}
		decoded, err := c.decodeJSON(converted, into)
		if duplicates != nil {
			decoded.StrictErrors = append([]error{duplicates}, decoded.StrictErrors...)
		}
		return decoded, err
	}
	return c.decodeJSON(body, into)
}

// YAMLToJSON converts a document. If keys are repeated, the last wins, and duplicates says which.
func YAMLToJSON(body []byte) (converted []byte, duplicates, err error) {
	if err := CheckAliases(body); err != nil {
		return nil, nil, err
	}
	if converted, duplicates = yaml.YAMLToJSONStrict(body); duplicates == nil {
		return converted, nil, nil
	}
	converted, err = yaml.YAMLToJSON(body)
	return converted, duplicates, err
}

func (c *Codec) decodeProtobuf(body []byte, into runtime.Object) (Decoded, error) {
	typeMeta, raw, err := OpenEnvelope(body)
	if err != nil {
		return Decoded{}, err
	}
	decoded := Decoded{Kind: typeMeta.GroupVersionKind(), Recognized: true}
	message, ok := into.(Message)
	if !ok {
		return decoded, fmt.Errorf("object %T does not implement the protobuf marshalling interface", into)
	}
	if err := message.Unmarshal(raw); err != nil {
		return decoded, err
	}
	c.StripUnknown(into)
	return decoded, nil
}

func (c *Codec) decodeJSON(body []byte, into runtime.Object) (Decoded, error) {
	var strictErrors []error
	var err error
	if generic, ok := into.(*unstructured.Unstructured); ok {
		generic.Object, strictErrors, err = DecodeGeneric(body)
	} else if !c.DecodeFast(body, into) {
		strictErrors, err = strictjson.UnmarshalStrict(c.HideUnknown(body, reflect.TypeOf(into).Elem()), into)
	}
	decoded := Decoded{Kind: into.GetObjectKind().GroupVersionKind(), Recognized: true, StrictErrors: UnhideAll(strictErrors)}
	if err != nil || len(strictErrors) > 0 || decoded.Kind.Version == "" || decoded.Kind.Kind == "" {
		// kube-apiserver reads the kind in a pass of its own, which ignores case and fails first.
		kind, err := jsonserializer.DefaultMetaFactory.Interpret(body)
		if err != nil {
			return Decoded{}, err
		}
		decoded.Kind = *kind
	}
	return decoded, withoutEmbedded(err)
}

var embeddedStruct = regexp.MustCompile(`\b[A-Z]\w*\.`)

// withoutEmbedded takes the Go names of embedded structs out of a type error's path, where our API level has none.
func withoutEmbedded(err error) error {
	if mistyped, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		mistyped.Field = embeddedStruct.ReplaceAllString(mistyped.Field, "")
	}
	return err
}

// DecodeGeneric reads a JSON object that has no Go type, and says which keys are repeated.
func DecodeGeneric(body []byte) (content map[string]any, strictErrors []error, err error) {
	if !DecodeFast(body, &content) {
		content = map[string]any{}
		strictErrors, err = strictjson.UnmarshalStrict(body, &content)
	}
	return content, strictErrors, err
}

// UnhideAll restores the names of fields that HideUnknown renamed, in the errors about them.
func UnhideAll(strictErrors []error) []error {
	for i, strictError := range strictErrors {
		strictErrors[i] = errors.New(Unhide(strictError.Error()))
	}
	return strictErrors
}
