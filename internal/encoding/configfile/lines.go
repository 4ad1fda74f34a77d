package configfile

import (
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	yamlv3 "go.yaml.in/yaml/v3"
)

// lineOfField returns the line of a path such as jwt[0].issuer.url, or of as much of it as the file has.
func lineOfField(node *yamlv3.Node, path string) int {
	line := 1
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		if node == nil {
			break
		}
		parent := node
		node = nil
		for i, part := range parts(parent) {
			if len(part) == 1 && step == strconv.Itoa(i) || len(part) == 2 && step == part[0].Value {
				line, node = part[0].Line, part[len(part)-1]
			}
		}
	}
	return line
}

// parts returns a list's elements, one node each, or a map's entries, two nodes each.
func parts(node *yamlv3.Node) (all [][]*yamlv3.Node) {
	width := 1
	if node.Kind == yamlv3.MappingNode {
		width = 2
	}
	for i := 0; i < len(node.Content); i += width {
		all = append(all, node.Content[i:i+width])
	}
	return all
}

// lineOfFault returns the line that made decoding fail. Decoders do not say where
// that was, so it prunes the document for as long as what is left fails in the same way.
func lineOfFault(root *yamlv3.Node, into any, fault error) int {
	gist := func(err error) string { return strings.Join(strings.FieldsFunc(err.Error(), unicode.IsDigit), "") }
	fails := func() bool {
		var value any
		if root.Decode(&value) != nil {
			return false
		}
		data, _ := json.Marshal(value) // if it cannot be, decoding fails in another way
		err := decodeJSON(data, reflect.New(reflect.TypeOf(into).Elem()).Interface())
		return err != nil && gist(err) == gist(fault)
	}
	line := root.Line
	for node := root; node != nil; {
		parent, candidates := node, parts(node)
		parent.Content, node = nil, nil
		if fails() {
			break
		}
		for _, part := range candidates {
			parent.Content = part
			if fails() {
				line, node = part[0].Line, part[len(part)-1]
				break
			}
		}
	}
	return line
}
