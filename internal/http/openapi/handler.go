// Package openapi serves the OpenAPI v2 and v3 documents, which it derives from the served resources.
package openapi

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/munnerz/goautoneg"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

const (
	v2Path = "/openapi/v2"
	v3Path = "/openapi/v3"
)

// NewHandler returns the handler of /openapi/v2, /openapi/v3 and the paths below that.
// It describes the resource set and the extensions that are current at each request, and does no work before the first.
// extensions may be nil.
func NewHandler(l level.Level, set func() *resource.Set, extensions func() []Extension) http.Handler {
	return &handler{level: l, served: set, extensions: extensions}
}

type handler struct {
	level      level.Level
	served     func() *resource.Set
	extensions func() []Extension

	mu      sync.Mutex
	current *catalog
}

// A catalog is the documents of one resource set.
type catalog struct {
	served     *resource.Set
	extensions []Extension
	// documents are by URL path.
	documents map[string]*document
	index     []byte
	created   time.Time
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := h.catalog()
	switch doc := c.documents[r.URL.Path]; {
	case r.URL.Path == v3Path:
		// A date alone would hide a change within the same second from kubectl's cache.
		w.Header().Set("Etag", fmt.Sprintf(`"%X"`, sha256.Sum256(c.index)))
		http.ServeContent(w, r, "", c.created, bytes.NewReader(c.index))
	case doc == nil:
		w.WriteHeader(http.StatusNotFound)
	default:
		doc.ServeHTTP(w, r)
	}
}

func (h *handler) catalog() *catalog {
	h.mu.Lock()
	defer h.mu.Unlock()
	set := h.served()
	var extensions []Extension
	if h.extensions != nil {
		extensions = h.extensions()
	}
	if h.current == nil {
		h.current = newCatalog(h.level, set, extensions, nil)
	} else if h.current.served != set || !slices.Equal(h.current.extensions, extensions) {
		h.current = newCatalog(h.level, set, extensions, h.current.documents)
	}
	return h.current
}

// newCatalog keeps each earlier document that would be made from the same resources and parts.
func newCatalog(l level.Level, set *resource.Set, extensions []Extension, earlier map[string]*document) *catalog {
	c := &catalog{served: set, extensions: extensions, documents: map[string]*document{}, created: time.Now()}
	put := func(path string, d dialect, resources []*resource.Resource, fill func(o *outline)) *document {
		doc := earlier[path]
		if doc == nil || !slices.Equal(doc.resources, resources) || !slices.Equal(doc.dialect.parts, d.parts) {
			doc = newDocument(l, path, d, resources, fill)
		}
		c.documents[path] = doc
		return doc
	}
	index := map[string]IndexEntry{}
	putV3 := func(name string, resources []*resource.Resource, fill func(o *outline)) {
		path := v3Path + "/" + name
		index[name] = IndexEntry{put(path, v3Dialect(), resources, fill).hashURL(path)}
	}

	for name, fill := range serverPaths() {
		putV3(name, nil, fill)
	}
	var allRows []*resource.Resource
	for _, group := range set.Groups {
		if name := group.Name; name != "" {
			putV3("apis/"+name, nil, func(o *outline) { o.addGroup(name) })
		}
		for _, version := range group.Versions {
			if extends(extensions, version.GroupVersion) {
				continue
			}
			putV3(versionPath(version.GroupVersion), version.Resources, func(o *outline) { o.addVersion(version) })
			allRows = append(allRows, version.Resources...)
		}
	}
	parts := slices.Collect(maps.Values(c.documents))
	var foreign []*Swagger
	for _, extension := range extensions {
		name := versionPath(extension.GroupVersion)
		if extension.V2 != nil {
			foreign = append(foreign, extension.V2)
		}
		path := v3Path + "/" + name
		if extension.V3URL != "" {
			index[name] = IndexEntry{extension.V3URL}
		} else if extension.V2 != nil {
			index[name] = IndexEntry{put(path, convertingDialect(extension.V2), nil, func(*outline) {}).hashURL(path)}
		}
	}
	put(v2Path, mergingDialect(foreign), allRows, func(o *outline) {
		for _, part := range parts {
			part.fill(o)
		}
	})
	c.index, _ = json.Marshal(Index{index}) // strings always encode
	return c
}

func (d *document) hashURL(path string) string { return path + "?hash=" + d.hash }

func (d *document) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	var e encoding
	if d.dialect.name == "v2" {
		header.Add("Vary", "Accept-Encoding")
		e.gzip = acceptsGzip(r.Header.Get("Accept-Encoding"))
	}
	header.Add("Vary", "Accept")
	mediaType := d.dialect.negotiate(r.Header.Get("Accept"))
	if mediaType == "" {
		w.WriteHeader(http.StatusNotAcceptable)
		return
	}
	e.protobuf = mediaType != jsonMedia
	header.Set("Content-Type", mediaType)
	header.Set("Etag", strconv.Quote(d.hash))
	if hash := r.URL.Query().Get("hash"); hash != "" && d.dialect.name == "v3" {
		if hash != d.hash {
			http.Redirect(w, r, request.Prefix(r)+d.hashURL(r.URL.Path), http.StatusMovedPermanently)
			return
		}
		header.Set("Cache-Control", "public, immutable")
		header.Set("Expires", time.Now().UTC().AddDate(1, 0, 0).Format(time.RFC1123))
	}
	var body []byte
	// A client that has the document does not make us build it.
	if r.Header.Get("If-None-Match") != header.Get("Etag") {
		var err error
		if body, err = d.bytes(e); err != nil {
			header.Set("Cache-Control", "no-cache, private")
			header.Del("Etag")
			http.Error(w, "building the OpenAPI document: "+err.Error(), http.StatusInternalServerError)
			return
		}
	}
	if e.gzip {
		header.Set("Content-Encoding", "gzip")
	}
	http.ServeContent(w, r, "", d.created, bytes.NewReader(body))
}

// negotiate returns the media type to answer in, or "" if the client takes none that we have.
func (d dialect) negotiate(accept string) string {
	if accept == "" {
		return jsonMedia
	}
	protobuf := "com.github.proto-openapi.spec." + d.name
	for _, clause := range goautoneg.ParseAccept(accept) {
		if clause.Type != "application" && clause.Type != "*" {
			continue
		}
		switch clause.SubType {
		case "json", "*":
			return jsonMedia
		case protobuf + ".v1.0+protobuf", protobuf + "@v1.0+protobuf":
			return "application/" + protobuf + ".v1.0+protobuf"
		}
	}
	return ""
}

func acceptsGzip(acceptEncoding string) bool {
	for clause := range strings.SplitSeq(strings.ReplaceAll(acceptEncoding, " ", ""), ",") {
		if name, quality, weighed := strings.Cut(clause, ";q="); name == "gzip" {
			return !weighed || strings.Trim(quality, "0.") != ""
		}
	}
	return false
}
