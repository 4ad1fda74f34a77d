package rest

import (
	"crypto/sha512"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

var aggregatedKind = apidiscoveryv2.SchemeGroupVersion.WithKind("APIGroupDiscoveryList")

// documents keeps the aggregated documents of one directory, which every client asks for.
type documents struct {
	directory *Directory
	// table is set if the directory was made of it alone.
	table       *registry.Set
	core, named aggregated
}

type aggregated struct {
	once           sync.Once
	json, protobuf []byte
	etag           string
	err            error
}

func (h *Handler) serveDiscovery(w http.ResponseWriter, r *request.Request) error {
	path := strings.TrimSuffix(r.URL.Path, "/")
	if !strings.HasPrefix(path, "/api") {
		return h.Next(w, r)
	}
	if path == "/api" || path == "/apis" {
		return h.serveRoot(w, r, path == "/api")
	}
	var document runtime.Object
	var group string
	switch parts := strings.Split(path[1:], "/"); {
	case parts[0] == "api":
		document = resourceList(h.Registry.Version(schema.GroupVersion{Version: parts[1]}), false)
	case parts[0] != "apis" || parts[1] == "":
		return h.Next(w, r)
	case len(parts) == 2:
		group = parts[1]
		if found := h.documents().directory.group(group); found != nil {
			document = withKind(apiGroup(found), "APIGroup")
		} else if unregistered := h.Registry.BuiltIn().Group(group); unregistered != nil {
			document = withKind(apiGroup(localGroup(unregistered)), "APIGroup")
		}
	default:
		group = parts[1]
		document = resourceList(h.Registry.Version(schema.GroupVersion{Group: group, Version: parts[2]}), true)
	}
	builtIn := h.Registry.BuiltIn().Group(group) != nil
	switch {
	case document == nil && builtIn:
		return ErrNoRoute()
	case document == nil:
		return h.Next(w, r)
	case builtIn && r.Method != http.MethodGet:
		return ErrGeneric(http.StatusMethodNotAllowed, "")
	}
	as, found := Negotiate(r, func(as Representation) bool { return as.View.Empty() })
	if !found {
		return ErrNotAcceptable(r, builtIn, false)
	}
	return SendObject(w, r, http.StatusOK, as, document)
}

// serveRoot serves /api, if core is set, or /apis.
func (h *Handler) serveRoot(w http.ResponseWriter, r *request.Request, core bool) error {
	if core && r.Method != http.MethodGet {
		return ErrGeneric(http.StatusMethodNotAllowed, "")
	}
	as, found := Negotiate(r, func(as Representation) bool { return as.View.Empty() || as.View == aggregatedKind })
	if !found {
		return ErrNotAcceptable(r, core, false)
	}
	d := h.documents()
	ordered, document := d.directory.Groups, &d.named
	if as.View.Empty() {
		ordered = d.directory.Legacy
	}
	if core {
		document = &d.core
	}
	groups := slices.DeleteFunc(slices.Clone(ordered), func(group *Group) bool { return (group.Name == "") != core })
	switch {
	case !as.View.Empty():
		return document.serve(w, r, as, groups)
	case core:
		return SendObject(w, r, http.StatusOK, as, coreVersions(groups, h.Address))
	}
	list := &metav1.APIGroupList{Groups: []metav1.APIGroup{}}
	for _, group := range groups {
		list.Groups = append(list.Groups, *apiGroup(group))
	}
	return SendObject(w, r, http.StatusOK, as, withKind(list, "APIGroupList"))
}

func (a *aggregated) serve(w http.ResponseWriter, r *request.Request, as Representation, groups []*Group) error {
	a.once.Do(func() {
		list := groupDiscoveryList(groups)
		a.json, a.err = Marshal(codec.JSON, list)
		if a.err == nil {
			a.protobuf, a.err = Marshal(codec.Protobuf, list)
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
	return SendEncoded(w, r, http.StatusOK, as, contentType, data)
}

// Paths returns the discovery paths, for the index at /.
func (h *Handler) Paths() []string {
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
