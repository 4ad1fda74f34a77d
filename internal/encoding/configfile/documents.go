package configfile

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// A Document is one of several in a file, or an element of a list in one.
type Document struct {
	path string
	node *yamlv3.Node
	json []byte
}

// ReadDocuments returns those of a file's documents that are not empty.
func ReadDocuments(path string) ([]Document, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if stdjson.Valid(data) {
		// YAML lacks some of JSON's escapes. It is needed only to find lines.
		root, err := parse(data)
		if err != nil {
			root = &yamlv3.Node{Line: 1}
		}
		return []Document{{path: path, node: root, json: data}}, nil
	}
	var documents []Document
	decoder := yamlv3.NewDecoder(bytes.NewReader(data))
	for {
		var parsed yamlv3.Node
		err := decoder.Decode(&parsed)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, syntaxError(path, data, err)
		}
		if parsed.Content[0].Tag == "!!null" {
			continue
		}
		document := Document{path: path, node: parsed.Content[0]}
		document.json, err = jsonOf(document.node)
		if err != nil {
			return nil, syntaxError(path, data, err)
		}
		documents = append(documents, document)
	}
}

// jsonOf converts a node as Kubernetes converts a file, which is by the rules of YAML 1.1.
func jsonOf(node *yamlv3.Node) ([]byte, error) {
	// Only this decoder knows the line of a repeated key.
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	text, err := yamlv3.Marshal(node)
	if err != nil {
		return nil, err
	}
	return yaml.YAMLToJSONStrict(text)
}

// Place returns the file and the line at which the document begins.
func (d Document) Place() string { return fmt.Sprintf("%s: line %d", d.path, d.node.Line) }

// TypeMeta returns the API version and the kind that the document gives.
func (d Document) TypeMeta() (metav1.TypeMeta, error) {
	var given metav1.TypeMeta
	if json.UnmarshalCaseSensitivePreserveInts(d.json, &given) != nil {
		return given, errors.New(d.Place() + ": this is not an object with an apiVersion and a kind")
	}
	return given, nil
}

// Decode is the package's Decode for one document.
func (d Document) Decode(into any) error {
	if err := decodeJSON(d.json, into); err != nil {
		return fmt.Errorf("%s: line %d: %s", d.path, lineOfFault(d.node, into, err), strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// Element returns an element of the list under a key, given the JSON that Decode found there.
func (d Document) Element(key string, index int, content []byte) Document {
	element := Document{path: d.path, node: d.node, json: content}
	for _, part := range parts(d.node) {
		if len(part) == 2 && part[0].Value == key && index < len(part[1].Content) {
			element.node = part[1].Content[index]
		}
	}
	return element
}

// Invalid is the package's Invalid for one document.
func (d Document) Invalid(errs field.ErrorList) error {
	located := make([]error, len(errs))
	for i, err := range errs {
		located[i] = fmt.Errorf("%s: line %d: %w", d.path, max(d.node.Line, lineOfField(d.node, err.Field)), err)
	}
	return errors.Join(located...)
}
