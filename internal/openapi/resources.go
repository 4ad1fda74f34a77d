package openapi

import (
	"net/http"
	"strings"

	"github.com/keelson/keelson/internal/registry"
)

const (
	coreTypes    = "io.k8s.api.core.v1."
	watchIsStale = ". deprecated: use the 'watch' parameter with a list operation instead"
)

// addVersion adds the paths of a group version's rows.
func (o *outline) addVersion(version *registry.Version) {
	gv := version.GroupVersion
	word, tag := groupWord(gv.Group)+upperFirst(gv.Version), lowerFirst(groupWord(gv.Group))+"_"+gv.Version
	if version.Resources[0].Dynamic == nil {
		o.addReadOnly(versionPath(gv), tag, "get"+word+"APIResources", "get available resources",
			metaTypes+"APIResourceList", objectMedia()...)
	}
	o.prepareSchemas(version.Resources)
	for _, main := range version.Resources {
		r := rowOutline{outline: o, row: main, root: "/" + versionPath(gv), word: word, tag: tag}
		r.addResource()
		for _, r.row = range main.Subresources {
			r.addSubresource()
		}
	}
}

// A rowOutline adds the paths of one row.
type rowOutline struct {
	*outline
	row             *registry.Resource
	root, word, tag string
}

// collection returns the path of the row's collection below the root, and its parameters.
func (r rowOutline) collection() (string, []parameter) {
	if !r.row.Namespaced {
		return "/" + r.row.Plural, nil
	}
	return "/namespaces/{namespace}/" + r.row.Plural,
		[]parameter{pathParameter("namespace", "object name and auth scope, such as for teams and projects")}
}

// item is like collection, for one object.
func (r rowOutline) item() (string, []parameter) {
	path, inPath := r.collection()
	return path + "/{name}", append(inPath, pathParameter("name", "name of the "+r.row.Body.Kind))
}

func (r rowOutline) addResource() {
	kind := r.row.Kind
	collection, inCollection := r.collection()
	item, inItem := r.item()
	list := r.listing("list", "list", "list objects of kind "+kind, "")
	if r.row.Allows(registry.List) {
		list.answer = r.typeOf(r.row.GroupVersion.WithKind(r.row.ListKind))
	}
	watchList := r.listing("watch", "watchlist", "watch individual changes to a list of "+kind+watchIsStale+".", "List")
	watchable := r.row.Allows(registry.Watch) && r.row.Dynamic == nil
	if watchable {
		list.description = "list or watch objects of kind " + kind
		r.add(r.root+"/watch"+collection, inCollection, watchList)
		r.add(r.root+"/watch"+item, inItem, r.listing("watch", "watch", "watch changes to an object of kind "+kind+
			watchIsStale+", filtered to a single item with the 'fieldSelector' parameter.", ""))
	}
	operations := r.operations(registry.Create, registry.DeleteCollection)
	if r.row.Allows(registry.List) {
		operations = append(operations, list)
	}
	r.add(r.root+collection, inCollection, operations...)
	r.add(r.root+item, inItem, r.operations(registry.Get, registry.Update, registry.Delete, registry.Patch)...)

	if r.row.Namespaced && r.row.Allows(registry.List) {
		list.id = "list" + r.word + kind + "ForAllNamespaces"
		r.add(r.root+"/"+r.row.Plural, nil, list)
	}
	if r.row.Namespaced && watchable {
		watchList.id = "watch" + r.word + kind + "ListForAllNamespaces"
		r.add(r.root+"/watch/"+r.row.Plural, nil, watchList)
	}
}

func (r rowOutline) addSubresource() {
	path, inPath := r.item()
	path = r.root + path + "/" + r.row.Subresource
	switch connection := r.row.Connection; {
	case connection == nil, r.row.Schema != nil:
		r.add(path, inPath, r.operations(r.row.Verbs...)...)
	case r.row.Body.Kind == r.row.Kind:
		// A connection that has its parent's kind, as a pod's log does, is documented as a read.
		read := r.operation(registry.Get)
		read.answer, read.produces = plainString, append([]string{"text/plain"}, read.produces...)
		read.parameters = append(queryParameters(coreTypes+r.row.Kind+upperFirst(r.row.Subresource)+"Options"), read.parameters...)
		r.add(path, inPath, read)
	default:
		r.add(path, inPath, r.connects("")...)
		if connection.HasPath {
			r.add(path+"/{path}", append(inPath, pathParameter("path", "path to the resource")), r.connects("WithPath")...)
		}
	}
}

// base returns what all the row's operations share. Their IDs have the form verb, group, infix, kind, suffix.
func (r rowOutline) base(method, action, verb, infix, suffix string) operation {
	if r.row.Namespaced {
		infix += "Namespaced"
	}
	op := operation{
		method: method, action: action, tag: r.tag, kind: r.row.Body,
		id:       verb + r.word + infix + r.row.Kind + upperFirst(r.row.Subresource) + suffix,
		consumes: []string{anyMedia}, produces: objectMedia(),
	}
	if r.row.Dynamic != nil {
		op.produces = op.produces[:2]
		op.consumes = op.produces
		op.kind = r.row.Main().Body // even for scale
	}
	return op
}

func (r rowOutline) listing(verb, action, description, suffix string) operation {
	op := r.base(http.MethodGet, action, verb, "", suffix)
	op.description, op.parameters, op.answer = description, r.verbs.list, metaTypes+"WatchEvent"
	if r.row.Dynamic == nil {
		op.produces = append(op.produces, "application/json;stream=watch", "application/vnd.kubernetes.protobuf;stream=watch")
	}
	return op
}

func (r rowOutline) connects(suffix string) []operation {
	methods := []string{http.MethodGet, http.MethodPost}
	if r.row.Allows(registry.Update) {
		methods = append(methods, http.MethodPut, http.MethodDelete, http.MethodOptions, http.MethodHead, http.MethodPatch)
	}
	options, _ := builtinType(r.row.Body)
	var operations []operation
	for _, method := range methods {
		op := r.base(method, "connect", "connect", upperFirst(strings.ToLower(method)), suffix)
		op.description = "connect " + method + " requests to " + r.row.Subresource + " of " + r.row.Kind
		op.parameters, op.answer, op.produces = queryParameters(options), plainString, []string{anyMedia}
		operations = append(operations, op)
	}
	return operations
}

// operations returns the operations of those verbs that the row has.
func (r rowOutline) operations(verbs ...registry.Verb) []operation {
	var operations []operation
	for _, verb := range verbs {
		if r.row.Allows(verb) {
			operations = append(operations, r.operation(verb))
		}
	}
	return operations
}

func (r rowOutline) operation(verb registry.Verb) operation {
	object, part := r.typeOf(r.row.Body), ""
	if r.row.Subresource != "" {
		part = r.row.Subresource + " of "
	}
	specified, some := part+"the specified "+r.row.Kind, part+withArticle(r.row.Kind)
	var op operation
	fill := func(description string, parameters []parameter, body, answer string, alsoCodes ...int) {
		op.description, op.parameters, op.body, op.answer, op.alsoCodes = description, parameters, body, answer, alsoCodes
	}
	switch verb {
	case registry.Create:
		op = r.base(http.MethodPost, "post", "create", "", "")
		fill("create "+some, r.verbs.create, object, object, http.StatusCreated, http.StatusAccepted)
	case registry.Update:
		op = r.base(http.MethodPut, "put", "replace", "", "")
		fill("replace "+specified, r.verbs.update, object, object, http.StatusCreated)
	case registry.Patch:
		op = r.base(http.MethodPatch, "patch", "patch", "", "")
		fill("partially update "+specified, r.verbs.patch, metaTypes+"Patch", object, http.StatusCreated)
		if op.consumes = r.patchMedia(); r.row.Dynamic != nil {
			op.alsoCodes = nil
		}
	case registry.Delete:
		op = r.base(http.MethodDelete, "delete", "delete", "", "")
		if !r.row.DocumentsDeletedObject() {
			object = metaTypes + "Status"
		}
		fill("delete "+some, r.verbs.delete, metaTypes+"DeleteOptions", object, http.StatusAccepted)
	case registry.DeleteCollection:
		op = r.base(http.MethodDelete, "deletecollection", "delete", "Collection", "")
		fill("delete collection of "+r.row.Kind, r.verbs.deleteCollection, metaTypes+"DeleteOptions", metaTypes+"Status")
		if r.row.Dynamic != nil {
			op.parameters, op.body = r.verbs.list, ""
		}
	default:
		op = r.base(http.MethodGet, "get", "read", "", "")
		fill("read "+specified, r.verbs.read, "", object)
	}
	return op
}

func (r rowOutline) patchMedia() []string {
	var media []string
	for _, patchType := range r.row.PatchTypes() {
		media = append(media, string(patchType))
	}
	return media
}

func withArticle(kind string) string {
	switch {
	case strings.HasSuffix(kind, "s") && !strings.HasSuffix(kind, "ss"):
		return kind
	case strings.IndexAny(kind, "AEIOU") == 0:
		return "an " + kind
	}
	return "a " + kind
}
