package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
)

// A renderer turns entries into items: objects, or their metadata, as they stand in a list.
// An item is protobuf without an envelope, or JSON, which lacks its kind if the object has a Go type.
type renderer struct {
	ctx      context.Context
	registry *registry.Registry
	resource *resource.Resource
	protobuf bool
	// kind is the items' kind: the resource's own, or that of metadata.
	kind schema.GroupVersionKind
	// format names these items in the store's cache.
	format string
	// shortcut is for the entries whose bytes are what the resource serves.
	shortcut shortcut
}

// A shortcut is how an item follows from an entry's bytes without decoding.
type shortcut int

const (
	noShortcut shortcut = iota
	// asStored is the bytes themselves, storedMetadata what metadataItem cuts from them, and transcoded their protobuf turned into JSON.
	asStored
	storedMetadata
	transcoded
)

func (x *exchange) renderer(protobuf bool, kind schema.GroupVersionKind) *renderer {
	res := x.req.Resource
	encoding := "json "
	if protobuf {
		encoding = "protobuf "
	}
	d := &renderer{
		ctx: x.req.Context, registry: x.Registry, resource: res, protobuf: protobuf, kind: kind,
		format: encoding + kind.Kind + kind.Version + res.GroupVersion.Group + res.GroupVersion.Version + res.Storage.Encoding.CacheEpoch,
	}
	switch stored, whole := &res.Storage.Encoding, d.wholeObjects(); {
	case whole && stored.Protobuf == protobuf:
		d.shortcut = asStored
	case !whole && stored.Protobuf && protobuf:
		d.shortcut = storedMetadata
	case whole && stored.PlainProtobuf && !protobuf:
		d.shortcut = transcoded
	}
	return d
}

func (d *renderer) shortcutOf(entry *resource.Entry) shortcut {
	if d.resource.Verbatim(entry) {
		return d.shortcut
	}
	return noShortcut
}

// itemRenderer returns the renderer for what the client asked for, which is not a table.
func (x *exchange) itemRenderer() *renderer {
	kind := x.req.Resource.Body
	if !x.as.View.Empty() {
		kind = x.as.View.GroupVersion().WithKind(metadataView)
	}
	return x.renderer(x.as.Format == codec.Protobuf, kind)
}

func (d *renderer) wholeObjects() bool { return d.kind == d.resource.Body }

// batches splits entries into those to decode at once: few, unless each decoding may call a webhook.
func batches(res *resource.Resource, entries []*resource.Entry) iter.Seq[[]*resource.Entry] {
	if res.DecodeMayCallWebhook() {
		return slices.Chunk(entries, max(1, len(entries)))
	}
	return slices.Chunk(entries, 64)
}

// each calls visit with the item of each entry, in order. Items are shared.
func (d *renderer) each(entries []*resource.Entry, visit func(item []byte) error) error {
	var items [][]byte
	for batch := range batches(d.resource, entries) {
		var missing []*resource.Entry
		items = items[:0]
		for _, entry := range batch {
			item := d.ready(entry)
			items = append(items, item)
			if item == nil {
				missing = append(missing, entry)
			}
		}
		objects, err := d.decode(missing)
		if err != nil {
			return err
		}
		for i, item := range items {
			if item == nil {
				if item, err = d.encode(objects[0]); err != nil {
					return err
				}
				objects = objects[1:]
				if batch[i].Revision != 0 {
					d.registry.CacheEncoding(batch[i], d.format, item)
				}
			}
			if err := visit(item); err != nil {
				return err
			}
		}
	}
	return nil
}

// one returns an entry's item.
func (d *renderer) one(entry *resource.Entry) ([]byte, error) {
	if item := d.ready(entry); item != nil {
		return item, nil
	}
	var item []byte
	err := d.each([]*resource.Entry{entry}, func(made []byte) error { item = made; return nil })
	return item, err
}

// ready returns an entry's item if that needs no decoding, and otherwise nil.
func (d *renderer) ready(entry *resource.Entry) []byte {
	way := d.shortcutOf(entry)
	if way == asStored {
		return entry.Data()
	}
	if way == storedMetadata {
		item, _ := metadataItem(entry.Data()) // or else decoding says what is wrong
		return item
	}
	item, cached := entry.CachedEncoding(d.format)
	if !cached && way == transcoded {
		item = codec.ProtobufToJSON(entry.Data(), d.resource.Type)
		if item != nil && entry.Revision != 0 {
			d.registry.CacheEncoding(entry, d.format, item)
		}
	}
	return item
}

// metadataItem relies on the metadata being the first field of both kinds.
func metadataItem(stored []byte) ([]byte, error) {
	meta, err := codec.Metadata(stored)
	if err != nil {
		return nil, err
	}
	return stored[:codec.FieldSize(meta)], nil
}

// appendUncached is appendObject for an entry that nobody else may ever read as JSON, if it transcodes.
func (d *renderer) appendUncached(out []byte, entry *resource.Entry) ([]byte, bool) {
	if entry == nil || d.shortcutOf(entry) != transcoded {
		return out, false
	}
	head := d.appendKind(out)
	whole, ok := codec.AppendProtobufAsJSON(head, entry.Data(), d.resource.Type)
	if !ok {
		return out, false
	}
	whole[len(head)] = ','
	return whole, true
}

func (d *renderer) decode(entries []*resource.Entry) ([]resource.Object, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	return d.resource.Objects(d.ctx, entries...)
}

// encode returns the item of an object, which it may change.
func (d *renderer) encode(obj runtime.Object) ([]byte, error) {
	if !d.wholeObjects() {
		partial, err := metadataOf(obj)
		if err != nil {
			return nil, err
		}
		partial.SetGroupVersionKind(d.kind)
		obj = partial
	} else if !d.resource.ItemsNameTheirKind() {
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	if d.protobuf {
		return obj.(codec.Message).Marshal()
	}
	return d.registry.Level().Codec().EncodeJSON(obj)
}

// appendObject appends an item as it stands alone, naming its kind.
func (d *renderer) appendObject(out, item []byte) []byte {
	switch {
	case d.protobuf:
		return codec.AppendEnvelope(out, d.kind, item)
	case !d.wholeObjects() || d.resource.ItemsNameTheirKind():
		return append(out, item...)
	}
	return append(append(d.appendKind(out), ','), item[1:]...)
}

// appendKind opens a JSON object with its kind and apiVersion.
func (d *renderer) appendKind(out []byte) []byte {
	out = append(append(out, `{"kind":"`...), d.kind.Kind...)
	out = append(out, `","apiVersion":"`...)
	if d.kind.Group != "" {
		out = append(append(out, d.kind.Group...), '/')
	}
	return append(append(out, d.kind.Version...), '"')
}

func metadataOf(obj runtime.Object) (*metav1.PartialObjectMetadata, error) {
	partial := &metav1.PartialObjectMetadata{}
	switch obj := obj.(type) {
	case metav1.ObjectMetaAccessor:
		partial.ObjectMeta = *obj.GetObjectMeta().(*metav1.ObjectMeta)
		return partial, nil
	case runtime.Unstructured:
		only := map[string]any{"metadata": obj.UnstructuredContent()["metadata"]}
		return partial, runtime.DefaultUnstructuredConverter.FromUnstructured(only, partial)
	}
	return nil, fmt.Errorf("%T has no metadata", obj)
}

// formatText turns compact JSON into the text that the client asked for, with a final newline.
func (as Representation) formatText(compact []byte) ([]byte, error) {
	switch {
	case as.Format == codec.Protobuf:
		return compact, nil
	case (as.Format == codec.YAML || as.pretty) && tooDeepToIndent(compact):
	case as.Format == codec.YAML:
		return yaml.JSONToYAML(compact)
	case as.pretty:
		var indented bytes.Buffer
		err := json.Indent(&indented, compact, "", "  ")
		return indented.Bytes(), err
	}
	return append(compact, '\n'), nil
}
