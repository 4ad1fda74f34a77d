package openapi

import (
	"net/http"
	"strings"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/openapischema"
)

const (
	coreTypes    = "io.k8s.api.core.v1."
	watchIsStale = ". deprecated: use the 'watch' parameter with a list operation instead"
)

// addVersion adds the paths of a group version's resources.
func (o *outline) addVersion(version *resource.Version) {
	gv := version.GroupVersion
	word, tag := groupWord(gv.Group)+upperFirst(gv.Version), lowerFirst(groupWord(gv.Group))+"_"+gv.Version
	if version.Resources[0].OpenAPIStyle().DiscoveryPath {
		o.addReadOnly(versionPath(gv), tag, "get"+word+"APIResources", "get available resources",
			metaTypes+"APIResourceList", objectMedia()...)
	}
	if version.Resources[0].HasGeneratedSchema() {
		o.groupVersion = &gv
	}
	o.prepareSchemas(version.Resources)
	for _, main := range version.Resources {
		r := resourceOutline{outline: o, resource: main, root: "/" + versionPath(gv), word: word, tag: tag}
		r.addResource()
		for _, r.resource = range main.Subresources {
			r.addSubresource()
		}
	}
}

// A resourceOutline adds the paths of one resource.
type resourceOutline struct {
	*outline
	resource        *resource.Resource
	root, word, tag string
}

// collection returns the path of the resource's collection below the root, and its parameters.
func (r resourceOutline) collection() (string, []parameter) {
	if !r.resource.Namespaced {
		return "/" + r.resource.Plural, nil
	}
	return "/namespaces/{namespace}/" + r.resource.Plural,
		[]parameter{pathParameter("namespace", "object name and auth scope, such as for teams and projects")}
}

// item is like collection, for one object.
func (r resourceOutline) item() (string, []parameter) {
	path, inPath := r.collection()
	return path + "/{name}", append(inPath, pathParameter("name", "name of the "+r.resource.Body.Kind))
}

func (r resourceOutline) addResource() {
	kind := r.resource.Kind
	collection, inCollection := r.collection()
	item, inItem := r.item()
	list := r.listing("list", "list", "list objects of kind "+kind, "")
	if r.resource.Allows(resource.List) {
		list.response = r.typeOf(r.resource.GroupVersion.WithKind(r.resource.ListKind))
	}
	watchList := r.listing("watch", "watchlist", "watch individual changes to a list of "+kind+watchIsStale+".", "List")
	watchable := r.resource.OpenAPIStyle().WatchPaths
	if watchable {
		list.description = "list or watch objects of kind " + kind
		r.add(r.root+"/watch"+collection, inCollection, watchList)
		r.add(r.root+"/watch"+item, inItem, r.listing("watch", "watch", "watch changes to an object of kind "+kind+
			watchIsStale+", filtered to a single item with the 'fieldSelector' parameter.", ""))
	}
	operations := r.operations(resource.Create, resource.DeleteCollection)
	if r.resource.Allows(resource.List) {
		operations = append(operations, list)
	}
	r.add(r.root+collection, inCollection, operations...)
	r.add(r.root+item, inItem, r.operations(resource.Get, resource.Update, resource.Delete, resource.Patch)...)

	if r.resource.Namespaced && r.resource.Allows(resource.List) {
		list.id = "list" + r.word + kind + "ForAllNamespaces"
		r.add(r.root+"/"+r.resource.Plural, nil, list)
	}
	if r.resource.Namespaced && watchable {
		watchList.id = "watch" + r.word + kind + "ListForAllNamespaces"
		r.add(r.root+"/watch/"+r.resource.Plural, nil, watchList)
	}
}

func (r resourceOutline) addSubresource() {
	path, inPath := r.item()
	path = r.root + path + "/" + r.resource.Subresource
	switch connection := r.resource.Connection; {
	case connection == nil, !r.resource.HasGeneratedSchema():
		r.add(path, inPath, r.operations(r.resource.Verbs...)...)
	case r.resource.Body.Kind == r.resource.Kind:
		// A connection that has its parent's kind, as a pod's log does, is documented as a read.
		read := r.operation(resource.Get)
		read.response, read.produces = plainString, append([]string{"text/plain"}, read.produces...)
		read.parameters = append(queryParameters(r.level.Release(), coreTypes+r.resource.Kind+upperFirst(r.resource.Subresource)+"Options"), read.parameters...)
		r.add(path, inPath, read)
	default:
		r.add(path, inPath, r.connects("")...)
		if connection.HasPath {
			r.add(path+"/{path}", append(inPath, pathParameter("path", "path to the resource")), r.connects("WithPath")...)
		}
	}
}

// base returns what all the resource's operations share. Their IDs have the form verb, group, infix, kind, suffix.
func (r resourceOutline) base(method, action, verb, infix, suffix string) operation {
	if r.resource.Namespaced {
		infix += "Namespaced"
	}
	style := r.resource.OpenAPIStyle()
	op := operation{
		method: method, action: action, tag: r.tag, kind: style.OperationKind,
		id:       verb + r.word + infix + r.resource.Kind + upperFirst(r.resource.Subresource) + suffix,
		consumes: []string{anyMedia}, produces: objectMedia(),
	}
	if !style.BinaryMedia {
		op.produces = op.produces[:2]
		op.consumes = op.produces
	}
	return op
}

func (r resourceOutline) listing(verb, action, description, suffix string) operation {
	op := r.base(http.MethodGet, action, verb, "", suffix)
	op.description, op.parameters, op.response = description, r.verbs.list, metaTypes+"WatchEvent"
	if r.resource.OpenAPIStyle().BinaryMedia {
		op.produces = append(op.produces, "application/json;stream=watch", "application/vnd.kubernetes.protobuf;stream=watch")
	}
	return op
}

func (r resourceOutline) connects(suffix string) []operation {
	methods := []string{http.MethodGet, http.MethodPost}
	if r.resource.Allows(resource.Update) {
		methods = append(methods, http.MethodPut, http.MethodDelete, http.MethodOptions, http.MethodHead, http.MethodPatch)
	}
	options, _ := openapischema.BuiltInName(r.level.Release(), r.resource.Body)
	var operations []operation
	for _, method := range methods {
		op := r.base(method, "connect", "connect", upperFirst(strings.ToLower(method)), suffix)
		op.description = "connect " + method + " requests to " + r.resource.Subresource + " of " + r.resource.Kind
		op.parameters, op.response, op.produces = queryParameters(r.level.Release(), options), plainString, []string{anyMedia}
		operations = append(operations, op)
	}
	return operations
}

// operations returns the operations of those verbs that the resource has.
func (r resourceOutline) operations(verbs ...resource.Verb) []operation {
	var operations []operation
	for _, verb := range verbs {
		if r.resource.Allows(verb) {
			operations = append(operations, r.operation(verb))
		}
	}
	return operations
}

func (r resourceOutline) operation(verb resource.Verb) operation {
	object, part := r.typeOf(r.resource.Body), ""
	if r.resource.Subresource != "" {
		part = r.resource.Subresource + " of "
	}
	specified, some := part+"the specified "+r.resource.Kind, part+withArticle(r.resource.Kind)
	var op operation
	fill := func(description string, parameters []parameter, body, response string, alsoCodes ...int) {
		op.description, op.parameters, op.body, op.response, op.alsoCodes = description, parameters, body, response, alsoCodes
	}
	switch verb {
	case resource.Create:
		op = r.base(http.MethodPost, "post", "create", "", "")
		fill("create "+some, r.verbs.create, object, object, http.StatusCreated, http.StatusAccepted)
	case resource.Update:
		op = r.base(http.MethodPut, "put", "replace", "", "")
		fill("replace "+specified, r.verbs.update, object, object, http.StatusCreated)
	case resource.Patch:
		op = r.base(http.MethodPatch, "patch", "patch", "", "")
		fill("partially update "+specified, r.verbs.patch, metaTypes+"Patch", object, http.StatusCreated)
		op.consumes = r.patchMedia()
		if !r.resource.OpenAPIStyle().PatchCreates {
			op.alsoCodes = nil
		}
	case resource.Delete:
		op = r.base(http.MethodDelete, "delete", "delete", "", "")
		if !r.resource.DocumentsDeletedObject() {
			object = metaTypes + "Status"
		}
		fill("delete "+some, r.verbs.delete, metaTypes+"DeleteOptions", object, http.StatusAccepted)
	case resource.DeleteCollection:
		op = r.base(http.MethodDelete, "deletecollection", "delete", "Collection", "")
		fill("delete collection of "+r.resource.Kind, r.verbs.deleteCollection, metaTypes+"DeleteOptions", metaTypes+"Status")
		if !r.resource.OpenAPIStyle().DeleteCollectionBody {
			op.parameters, op.body = r.verbs.list, ""
		}
	default:
		op = r.base(http.MethodGet, "get", "read", "", "")
		fill("read "+specified, r.verbs.read, "", object)
	}
	return op
}

func (r resourceOutline) patchMedia() []string {
	var media []string
	for _, patchType := range r.resource.PatchTypes() {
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
