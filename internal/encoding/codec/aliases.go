package codec

import (
	"bytes"
	"errors"

	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
)

// maxAliasedBytes bounds the text that a document's aliases repeat.
const maxAliasedBytes = 3 << 20

// errAliasing has the words with which the YAML library refuses too many nodes.
var errAliasing = errors.New("yaml: document contains excessive aliasing")

// CheckAliases refuses YAML whose aliases repeat too much text. The library counts only nodes,
// so one long string and a few thousand aliases of it would expand to gigabytes.
func CheckAliases(document []byte) error {
	if bytes.IndexByte(document, '&') < 0 || bytes.IndexByte(document, '*') < 0 {
		return nil
	}
	var root yamlv3.Node
	if err := yamlv3.Unmarshal(document, &root); err != nil {
		if yamlv2.Unmarshal(document, &unexpanded{}) != nil {
			return nil // the conversion, which uses this parser, will say what is wrong
		}
		return err
	}
	e := expansion{anchored: map[*yamlv3.Node]int{}}
	e.measure(&root)
	if e.aliased > maxAliasedBytes {
		return errAliasing
	}
	return nil
}

// unexpanded has a document parsed, and no more.
type unexpanded struct{}

func (*unexpanded) UnmarshalYAML(func(any) error) error { return nil }

type expansion struct {
	// anchored holds the expanded size of each anchor, which comes before its aliases.
	anchored map[*yamlv3.Node]int
	aliased  int
}

func (e *expansion) measure(node *yamlv3.Node) (size int) {
	if e.aliased > maxAliasedBytes {
		return 0
	}
	if node.Kind == yamlv3.AliasNode {
		e.aliased += e.anchored[node.Alias]
		return e.anchored[node.Alias]
	}
	size = len(node.Value)
	for _, child := range node.Content {
		size += e.measure(child)
	}
	if node.Anchor != "" {
		e.anchored[node] = size
	}
	return size
}
