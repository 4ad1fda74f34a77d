// Package configfile reads configuration files, in YAML or JSON, strictly.
// Its errors name the file, the line and the cause.
package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// Read decodes a file's one document into a pointer, by its JSON tags.
// A field that is unknown, repeated or of the wrong type is an error.
func Read(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return Decode(path, data, into)
}

// Decode is Read for the content of a file.
func Decode(path string, data []byte, into any) error {
	var converted []byte
	root, err := parse(data)
	if err == nil {
		converted, err = yaml.YAMLToJSONStrict(data)
	}
	if err != nil {
		return syntaxError(path, data, err)
	}
	if err := decodeJSON(converted, into); err != nil {
		return fmt.Errorf("%s: line %d: %s", path, lineOfFault(root, into, err), strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

func syntaxError(path string, data []byte, err error) error {
	cause := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
	if strings.HasPrefix(cause, "found ") || strings.HasPrefix(cause, "mapping ") {
		cause = "line 1: " + cause // the scanner numbers every line but that
	}
	return fmt.Errorf("%s: %s%s", path, cause, Hint(data, 1))
}

// Invalid returns what validation found wrong with a file, each error with its line, or nil if that is nothing.
func Invalid(path string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	data, _ := os.ReadFile(path) // if it has gone since, only the lines are lost
	root, _ := parse(data)
	located := make([]error, len(errs))
	for i, err := range errs {
		located[i] = fmt.Errorf("%s: line %d: %w", path, lineOfField(root, err.Field), err)
	}
	return errors.Join(located...)
}

// parse returns the only document. A second one is refused, since its settings would have no effect.
func parse(data []byte) (*yamlv3.Node, error) {
	decoder := yamlv3.NewDecoder(bytes.NewReader(data))
	var root *yamlv3.Node
	for {
		var document yamlv3.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root != nil:
			return root, nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("line 1: the file is empty")
		case err != nil:
			return nil, err
		case root == nil:
			root = document.Content[0]
		case document.Content[0].Tag != "!!null":
			return nil, fmt.Errorf("line %d: a second document begins, and there may be only one", document.Line)
		}
	}
}

func decodeJSON(data []byte, into any) error {
	strict, err := json.UnmarshalStrict(data, into)
	if err == nil && len(strict) > 0 {
		return strict[0]
	}
	return err
}
