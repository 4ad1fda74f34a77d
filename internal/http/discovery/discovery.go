// Package discovery serves /api and /apis, and the documents below them that list groups, versions and resources.
package discovery

import (
	"crypto/sha512"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/http/rest"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

var (
	aggregatedKind = apidiscoveryv2.SchemeGroupVersion.WithKind("APIGroupDiscoveryList")
	// betaKind has the same fields.
	betaKind = aggregatedKind.GroupKind().WithVersion("v2beta1")
)

// documents keeps the aggregated documents of one directory, which every client asks for.
type documents struct {
	directory   *Directory
	core, named aggregated
}

type aggregated struct {
	once           sync.Once
	json, protobuf []byte
	etag           string
	err            error
}

// An Index serves the discovery documents.
type Index struct {
	registry *registry.Registry
	source   Source
	address  string
	cached   atomic.Pointer[documents]
}

// New returns an index. address is the host and port that /api advertises.
func New(reg *registry.Registry, source Source, address string) *Index {
	return &Index{registry: reg, source: source, address: address}
}

// Handler returns a handler that serves the documents, and passes all other requests to next.
func (h *Index) Handler(next request.Handler) request.Handler {
	return func(w http.ResponseWriter, r *request.Request) error {
		if r.IsResourceRequest() {
			return next(w, r)
		}
		return h.serve(w, r, next)
	}
}

func (h *Index) serve(w http.ResponseWriter, r *request.Request, next request.Handler) error {
	path := strings.TrimSuffix(r.URL.Path, "/")
	if !strings.HasPrefix(path, "/api") {
		return next(w, r)
	}
	if path == "/api" || path == "/apis" {
		return h.serveRoot(w, r, path == "/api")
	}
	var document runtime.Object
	var group string
	switch parts := strings.Split(path[1:], "/"); {
	case parts[0] == "api":
		document = resourceList(r.Level, h.registry.Version(schema.GroupVersion{Version: parts[1]}), false)
	case parts[0] != "apis" || parts[1] == "":
		return next(w, r)
	case len(parts) == 2:
		group = parts[1]
		if found := h.source.Group(group); found != nil {
			document = withKind(apiGroup(found), "APIGroup")
		} else if unregistered := h.registry.BuiltIn().Group(group); unregistered != nil {
			document = withKind(apiGroup(localGroup(unregistered)), "APIGroup")
		}
	default:
		group = parts[1]
		document = resourceList(r.Level, h.registry.Version(schema.GroupVersion{Group: group, Version: parts[2]}), true)
	}
	builtIn := h.registry.BuiltIn().Group(group) != nil
	switch {
	case document == nil && builtIn:
		return rest.ErrNoRoute()
	case document == nil:
		return next(w, r)
	case builtIn && r.Method != http.MethodGet:
		return rest.ErrGeneric(http.StatusMethodNotAllowed, "")
	}
	as, found := rest.Negotiate(r, func(as rest.Representation) bool { return as.View.Empty() })
	if !found {
		return rest.ErrNotAcceptable(r, builtIn, false)
	}
	return rest.SendObject(w, r, http.StatusOK, as, document)
}

// serveRoot serves /api, if core is set, or /apis.
func (h *Index) serveRoot(w http.ResponseWriter, r *request.Request, core bool) error {
	if core && r.Method != http.MethodGet {
		return rest.ErrGeneric(http.StatusMethodNotAllowed, "")
	}
	as, found := rest.Negotiate(r, func(as rest.Representation) bool {
		return as.View.Empty() || as.View == aggregatedKind || as.View == betaKind && !r.Level.Enabled("AggregatedDiscoveryRemoveBetaType")
	})
	if !found {
		return rest.ErrNotAcceptable(r, core, false)
	}
	d := h.documents()
	ordered, document := d.directory.Groups, &d.named
	if as.View.Empty() {
		ordered = d.directory.Legacy
	}
	if core {
		document = &d.core
	}
	if as.View == betaKind {
		document = &aggregated{} // few clients ask for it, so it is not kept
	}
	groups := slices.DeleteFunc(slices.Clone(ordered), func(group *Group) bool { return (group.Name == "") != core })
	switch {
	case !as.View.Empty():
		return document.serve(w, r, as, groups)
	case core:
		return rest.SendObject(w, r, http.StatusOK, as, coreVersions(groups, h.address))
	}
	list := &metav1.APIGroupList{Groups: []metav1.APIGroup{}}
	for _, group := range groups {
		list.Groups = append(list.Groups, *apiGroup(group))
	}
	return rest.SendObject(w, r, http.StatusOK, as, withKind(list, "APIGroupList"))
}

func (a *aggregated) serve(w http.ResponseWriter, r *request.Request, as rest.Representation, groups []*Group) error {
	a.once.Do(func() {
		list := groupDiscoveryList(groups)
		list.SetGroupVersionKind(as.View)
		a.json, a.err = rest.Marshal(codec.JSON, list)
		if a.err == nil {
			a.protobuf, a.err = rest.Marshal(codec.Protobuf, list)
		}
		a.etag = fmt.Sprintf(`"%X"`, sha512.Sum512(a.json))
	})
	if a.err != nil {
		return a.err
	}
	header := w.Header()
	header.Set("ETag", a.etag)
	header.Set("Vary", "Accept")
	header.Set("Cache-Control", "public")
	if r.Header.Get("If-None-Match") == a.etag {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	data := a.json
	if as.Format == codec.Protobuf {
		data = a.protobuf
	}
	contentType := fmt.Sprintf("%s;g=%s;v=%s;as=%s", as.Format, as.View.Group, as.View.Version, as.View.Kind)
	return rest.SendEncoded(w, r, http.StatusOK, as, contentType, data)
}

// Paths returns the discovery paths, for the index at /.
func (h *Index) Paths() []string {
	paths := []string{"/api", "/apis", "/apis/"}
	for _, group := range h.documents().directory.Groups {
		prefix := "/api"
		if group.Name != "" {
			prefix = "/apis/" + group.Name
			paths = append(paths, prefix)
		}
		for _, version := range group.Versions {
			paths = append(paths, prefix+"/"+version.GroupVersion.Version)
		}
	}
	return paths
}
