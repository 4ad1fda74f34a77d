package rest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/registry"
)

// sendList streams a list: its frame, with one item after another in the place of a placeholder.
func (x *exchange) sendList(listing registry.Listing) error {
	if x.as.View.Kind == metadataView {
		return x.errWrongView("is a list", x.req.Resource.ListKind)
	}
	x.noteList(listing)
	if x.as.Format == codec.Protobuf && x.as.View.Kind != tableView {
		return x.sendProtobufList(x.listKind(), listing, x.itemRenderer().forList())
	}
	frame, eachItem, err := x.textList(listing)
	if err != nil {
		return err
	}
	return x.sendTextList(frame, eachItem)
}

func (x *exchange) listKind() schema.GroupVersionKind {
	if x.as.View.Kind == metadataListView {
		return x.as.View
	}
	return x.req.Resource.GroupVersion.WithKind(x.req.Resource.ListKind)
}

// An itemWalk calls visit with each item of a list in turn.
type itemWalk func(visit func(item []byte) error) error

// textList returns the JSON of a list's frame and items, in the view that the client asked for.
func (x *exchange) textList(listing registry.Listing) ([]byte, itemWalk, error) {
	if x.as.View.Kind != tableView {
		d := x.itemRenderer()
		eachItem := func(visit func([]byte) error) error { return d.forList().eachItem(listing.Entries, visit) }
		return listFrame(x.listKind(), listing, d), eachItem, nil
	}
	t, err := x.tableWriter()
	if err != nil {
		return nil, nil, err
	}
	eachRow := func(visit func([]byte) error) error { return t.eachRow(listing.Entries, visit) }
	return t.frame(listing.Meta, placeholders(listing)), eachRow, nil
}

const placeholder = "_items_"

func placeholders(listing registry.Listing) []json.RawMessage {
	if len(listing.Entries) == 0 {
		return []json.RawMessage{}
	}
	return []json.RawMessage{json.RawMessage(`"` + placeholder + `"`)}
}

type typedList struct {
	metav1.TypeMeta
	Meta  metav1.ListMeta   `json:"metadata"`
	Items []json.RawMessage `json:"items"`
}

// A customList has the sorted keys, and the ever-present continue, of kube-apiserver's custom resource lists.
type customList struct {
	APIVersion string            `json:"apiVersion"`
	Items      []json.RawMessage `json:"items"`
	Kind       string            `json:"kind"`
	Meta       struct {
		Continue           string `json:"continue"`
		RemainingItemCount *int64 `json:"remainingItemCount,omitempty"`
		ResourceVersion    string `json:"resourceVersion"`
	} `json:"metadata"`
}

func listFrame(kind schema.GroupVersionKind, listing registry.Listing, d *renderer) []byte {
	items, meta := placeholders(listing), listing.Meta
	if d.wholeObjects() && d.resource.ListsHaveSortedKeys() {
		list := customList{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Items: items}
		list.Meta.Continue, list.Meta.RemainingItemCount, list.Meta.ResourceVersion = meta.Continue, meta.RemainingItemCount, meta.ResourceVersion
		return plainJSON(list)
	}
	if len(items) == 0 && !d.wholeObjects() {
		items = nil
	}
	list := typedList{Meta: meta, Items: items}
	list.SetGroupVersionKind(kind)
	return plainJSON(list)
}

// plainJSON encodes a value that has nothing in it which JSON could refuse.
func plainJSON[V typedList | customList | table](value V) []byte {
	data, _ := json.Marshal(value)
	return data
}

func (x *exchange) sendTextList(frame []byte, eachItem itemWalk) error {
	frame, err := x.as.formatText(frame)
	if err != nil {
		return err
	}
	mark, separator, restyle := x.as.listStyle()
	head, tail := frame, []byte(nil)
	if at := bytes.LastIndex(frame, []byte(mark)); at >= 0 {
		head, tail = frame[:at], frame[at+len(mark):]
	}
	b := newBody(x.w, x.r, http.StatusOK, string(x.as.Format))
	b.data = append(b.data, head...)
	before := ""
	err = eachItem(func(item []byte) error {
		item, err := restyle(item)
		if err != nil {
			return err
		}
		b.data, before = append(append(b.data, before...), item...), separator
		return b.spill()
	})
	b.data = append(b.data, tail...)
	return b.finish(err)
}

// listStyle returns how the placeholder looks in a restyled frame, what
// stands between two items, and how to restyle one.
func (as Representation) listStyle() (mark, separator string, restyle func([]byte) ([]byte, error)) {
	switch {
	case as.Format == codec.YAML:
		return "- " + placeholder + "\n", "", func(item []byte) ([]byte, error) {
			if tooDeepToIndent(item) {
				return slices.Concat([]byte("- "), item, []byte("\n")), nil
			}
			return yaml.JSONToYAML(slices.Concat([]byte("["), item, []byte("]")))
		}
	case as.pretty:
		var indented bytes.Buffer
		return `"` + placeholder + `"`, ",\n    ", func(item []byte) ([]byte, error) {
			if tooDeepToIndent(item) {
				return item, nil
			}
			indented.Reset()
			err := json.Indent(&indented, item, "    ", "  ")
			return indented.Bytes(), err
		}
	}
	return `"` + placeholder + `"`, ",", func(item []byte) ([]byte, error) { return item, nil }
}

// sendProtobufList goes over the entries twice, because the envelope begins with their size.
func (x *exchange) sendProtobufList(kind schema.GroupVersionKind, listing registry.Listing, l *listRenderer) error {
	const metaField, itemsField = 1, 2
	meta, err := listing.Meta.Marshal()
	if err != nil {
		return err
	}
	size, decoded := codec.FieldSize(meta), [][]byte(nil)
	err = l.each(l.decoded(listing.Entries), func(item []byte) error {
		size, decoded = size+codec.FieldSize(item), append(decoded, item)
		return nil
	})
	if err != nil {
		return err
	}
	for _, entry := range listing.Entries {
		if l.direct(entry) {
			length, err := l.directSize(entry)
			if err != nil {
				return err
			}
			size += codec.DelimitedSize(length)
		}
	}

	b := newBody(x.w, x.r, http.StatusOK, string(codec.Protobuf))
	b.data = codec.AppendField(codec.AppendEnvelopeHead(b.data, kind, size), metaField, meta)
	for i := 0; i < len(listing.Entries) && err == nil; i++ {
		switch entry := listing.Entries[i]; {
		case l.shortcutOf(entry) == asStored:
			b.data = entry.AppendData(codec.AppendDelimiter(b.data, itemsField, entry.Body.Len()))
		case l.direct(entry):
			item, _ := l.directItem(entry) // it has been measured
			b.data = codec.AppendField(b.data, itemsField, item)
		default:
			b.data, decoded = codec.AppendField(b.data, itemsField, decoded[0]), decoded[1:]
		}
		err = b.spill()
	}
	b.data = codec.AppendEnvelopeTail(b.data)
	return b.finish(err)
}
