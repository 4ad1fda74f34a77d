package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/encoding/codec"
)

const byteOrderMark = "\uFEFF"

// plainText returns a file as UTF-8 whose lines end in "\n". PowerShell's ">" writes UTF-16.
func plainText(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	// Files that were joined keep their marks.
	data = bytes.ReplaceAll(data, []byte("\n"+byteOrderMark), []byte("\n"))
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text: save the file as UTF-8", number)
		}
	}
	return data, nil
}

// A document is the text of one YAML document or JSON value.
type document struct {
	text   []byte
	line   int
	isJSON bool
}

// split cuts a file at YAML's markers, which cannot occur within a value, and between JSON values.
func split(data []byte) []document {
	var documents []document
	start, startLine, offset, number := 0, 1, 0, 0
	cut := func(end int) {
		documents = append(documents, document{text: data[start:end], line: startLine}.values()...)
	}
	for line := range bytes.Lines(data) {
		number++
		marker := bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("..."))
		marker = marker && (len(line) == 3 || bytes.ContainsAny(line[3:4], " \t\n"))
		if marker || bytes.HasPrefix(line, []byte("%YAML ")) {
			cut(offset)
			start, startLine = offset+3, number
			if !marker || len(bytes.TrimSpace(line)) == 3 {
				start, startLine = offset+len(line), number+1
			}
		}
		offset += len(line)
	}
	cut(len(data))
	return documents
}

// values returns each JSON value of a document that has nothing else, and otherwise the document.
func (d document) values() []document {
	var values []document
	decoder := json.NewDecoder(bytes.NewReader(d.text))
	for line, counted := d.line, 0; ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return values
		} else if err != nil && len(values) > 0 && bytes.ContainsAny(values[0].text[:1], "{[") {
			// As YAML, all that follows the first value would be lost in silence.
			rest := d.text[counted+len(values[len(values)-1].text):]
			line += bytes.Count(values[len(values)-1].text, []byte("\n"))
			return append(values, document{text: rest, line: line})
		} else if err != nil {
			return []document{d}
		}
		start := int(decoder.InputOffset()) - len(raw)
		line, counted = line+bytes.Count(d.text[counted:start], []byte("\n")), start
		values = append(values, document{raw, line, true})
	}
}

// decode returns nil for a document that has only comments. A repeated key is an error.
func (d document) decode() (value any, err error) {
	data := d.text
	if !d.isJSON {
		if data, err = d.yamlToJSON(); err != nil {
			return nil, err
		}
	}
	repeated, err := strictjson.UnmarshalStrict(data, &value, strictjson.DisallowDuplicateFields)
	return value, errors.Join(append(repeated, err)...)
}

func (d document) yamlToJSON() ([]byte, error) {
	if err := codec.CheckAliases(d.text); err != nil {
		return nil, err
	}
	convert := yaml.YAMLToJSONStrict
	if bytes.Contains(d.text, []byte("<<:")) {
		convert = yaml.YAMLToJSON // the strict one takes a key that overrides a merged one for a repeat
	}
	data, err := convert(d.text)
	if err != nil {
		// Once more, in its place in the file, for the error's line numbers.
		_, err = convert(append(bytes.Repeat([]byte("\n"), d.line-1), d.text...))
	}
	return data, err
}
