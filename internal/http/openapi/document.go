package openapi

import (
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	gnosticv2 "github.com/google/gnostic-models/openapiv2"
	gnosticv3 "github.com/google/gnostic-models/openapiv3"
	"google.golang.org/protobuf/proto"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/openapischema"
)

// A dialect is a version of OpenAPI.
type dialect struct {
	name  string
	write func(o *outline) ([]byte, error)
	parse func(json []byte) (proto.Message, error)
	// parts are those of extension servers' documents that write adds.
	parts []*Swagger
}

func v2Dialect() dialect {
	return dialect{"v2", (*outline).v2, func(json []byte) (proto.Message, error) { return gnosticv2.ParseDocument(json) }, nil}
}

func v3Dialect() dialect {
	return dialect{"v3", (*outline).v3, func(json []byte) (proto.Message, error) { return gnosticv3.ParseDocument(json) }, nil}
}

// An encoding is a form in which a document is sent.
type encoding struct{ protobuf, gzip bool }

// A document is one OpenAPI document. It has no content until a client asks, and then only in the encodings asked for.
type document struct {
	level   level.Level
	dialect dialect
	// resources are those that the document describes. It is current for as long as they are in the resource set.
	resources []*resource.Resource
	fill      func(o *outline)
	hash      string
	created   time.Time

	mu      sync.Mutex
	encoded map[encoding][]byte
}

// buildDigest stands for the code and the schemas that documents are made from.
var buildDigest = sync.OnceValue(func() [sha512.Size]byte {
	build, _ := debug.ReadBuildInfo()
	return sha512.Sum512(fmt.Append(nil, openapischema.Digest(), build))
})

// newDocument hashes what the document will be made from, so that naming it does not build it.
func newDocument(l level.Level, path string, d dialect, resources []*resource.Resource, fill func(o *outline)) *document {
	hash := sha512.New()
	fmt.Fprintf(hash, "%x %s %v %s\n", buildDigest(), l.Release(), l.MovedGates(), path)
	for _, part := range d.parts {
		hash.Write(part.source[:])
	}
	for _, main := range resources {
		if main.Schema != nil {
			fmt.Fprintln(hash, main.Schema.Digest)
		}
		for _, res := range slices.Concat([]*resource.Resource{main}, main.Subresources) {
			fmt.Fprintln(hash, res.GroupVersion, res.Path(), res.Kind, res.ListKind, res.Namespaced, res.Body, res.Verbs)
		}
	}
	return &document{level: l, dialect: d, resources: resources, fill: fill, hash: fmt.Sprintf("%X", hash.Sum(nil)), created: time.Now()}
}

func (d *document) bytes(e encoding) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	body, err := d.encode(e)
	if err != nil {
		return nil, err
	}
	if d.encoded == nil {
		d.encoded = map[encoding][]byte{}
	}
	d.encoded[e] = body
	return body, nil
}

func (d *document) encode(e encoding) ([]byte, error) {
	switch {
	case d.encoded[e] != nil:
		return d.encoded[e], nil
	case e.gzip:
		plain, err := d.encode(encoding{protobuf: e.protobuf})
		if err != nil {
			return nil, err
		}
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(plain); err != nil {
			return nil, err
		}
		err = w.Close()
		return packed.Bytes(), err
	case e.protobuf:
		json, err := d.encode(encoding{})
		if err != nil {
			return nil, err
		}
		message, err := d.dialect.parse(json)
		if err != nil {
			return nil, err
		}
		return proto.Marshal(message)
	}
	o := newOutline(d.level, d.dialect.name == "v2")
	d.fill(o)
	if err := o.adaptToLevel(); err != nil {
		return nil, err
	}
	return d.dialect.write(o)
}
