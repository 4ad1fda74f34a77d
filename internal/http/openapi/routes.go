package openapi

import (
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/openapischema"
)

const (
	metaTypes = "io.k8s.apimachinery.pkg.apis.meta.v1."
	// plainString stands for a response that has no named type.
	plainString = "string"
	anyMedia    = "*/*"
	jsonMedia   = "application/json"
)

func objectMedia() []string {
	return []string{jsonMedia, "application/yaml", "application/vnd.kubernetes.protobuf"}
}

// An operation is a method on a path, in terms that both versions of OpenAPI are written from.
type operation struct {
	method, id, description, tag string
	// action and kind are empty outside resources.
	action string
	kind   schema.GroupVersionKind
	// parameters are completed by those of the path.
	parameters []parameter
	// body and response name types. body may be empty.
	body, response     string
	consumes, produces []string
	// alsoCodes are the codes of success besides 200.
	alsoCodes []int
}

func (o operation) bodyRequired() bool { return o.method != http.MethodDelete }

// A route is the operations on one path.
type route struct {
	parameters []parameter
	operations []operation
}

// An outline is what a document says, apart from how a version of OpenAPI writes it.
type outline struct {
	level level.Level
	// groupVersion is that of the resources in a v3 document, if it has any and they are built in.
	groupVersion *schema.GroupVersion
	routes       map[string]*route
	// schemas are the OpenAPI v3 schemas that the routes lead to.
	schemas openapischema.Set
	verbs   *verbParameters
	// swagger says that the outline is for v2, and inV2Form names the schemas that need no rewriting for it.
	swagger  bool
	inV2Form map[string]bool
}

func newOutline(l level.Level, swagger bool) *outline {
	return &outline{
		level: l, routes: map[string]*route{}, schemas: openapischema.NewSet(l.Release()), verbs: loadVerbParameters(l.Release()),
		swagger: swagger, inV2Form: map[string]bool{},
	}
}

// add puts operations on a path. The parameters that they all have become the path's own.
func (o *outline) add(path string, inPath []parameter, operations ...operation) {
	if len(operations) == 0 {
		return
	}
	common := slices.DeleteFunc(slices.Clone(operations[0].parameters), func(p parameter) bool {
		return slices.ContainsFunc(operations, func(op operation) bool { return !slices.Contains(op.parameters, p) })
	})
	for i := range operations {
		op := &operations[i]
		op.parameters = slices.DeleteFunc(sortParameters(op.parameters), func(p parameter) bool { return slices.Contains(common, p) })
		o.schemas.Include(op.body)
		o.schemas.Include(op.response)
	}
	o.routes[path] = &route{sortParameters(append(common, inPath...)), operations}
}

// addReadOnly adds a path that is no resource, and only answers GET.
func (o *outline) addReadOnly(path, tag, id, description, response string, media ...string) {
	op := operation{method: http.MethodGet, id: id, description: description, tag: tag, response: response, produces: media}
	if response != plainString {
		op.consumes = media
	}
	o.add("/"+path+"/", nil, op)
}

// serverPaths returns how to outline each path that does not depend on the resource set.
func serverPaths() map[string]func(o *outline) {
	paths := map[string]func(o *outline){}
	add := func(path, tag, id, description, response string, media ...string) {
		paths[path] = func(o *outline) { o.addReadOnly(path, tag, id, description, response, media...) }
	}
	add("api", "core", "getCoreAPIVersions", "get available API versions", metaTypes+"APIVersions", objectMedia()...)
	add("apis", "apis", "getAPIVersions", "get available API versions", metaTypes+"APIGroupList", objectMedia()...)
	add("version", "version", "getCodeVersion", "get the version information for this server",
		"io.k8s.apimachinery.pkg.version.Info", jsonMedia)
	add(".well-known/openid-configuration", "WellKnown", "getServiceAccountIssuerOpenIDConfiguration",
		"get service account issuer OpenID configuration, also known as the 'OIDC discovery doc'", plainString, jsonMedia)
	add("openid/v1/jwks", "openid", "getServiceAccountIssuerOpenIDKeyset",
		"get service account issuer OpenID JSON Web Key Set (contains public token verification keys)",
		plainString, "application/jwk-set+json")
	return paths
}

func (o *outline) addGroup(group string) {
	name := groupWord(group)
	o.addReadOnly("apis/"+group, lowerFirst(name), "get"+name+"APIGroup", "get information of a group",
		metaTypes+"APIGroup", objectMedia()...)
}

func versionPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "api/" + gv.Version
	}
	return "apis/" + gv.String()
}

// groupWord returns a group's name as operation IDs have it, such as "RbacAuthorization".
func groupWord(group string) string {
	if group == "" {
		return "Core"
	}
	var word string
	for part := range strings.FieldsFuncSeq(strings.TrimSuffix(group, ".k8s.io"), func(r rune) bool { return r == '.' || r == '-' }) {
		word += upperFirst(part)
	}
	return word
}

func upperFirst(s string) string { return strings.ToUpper(s[:min(1, len(s))]) + s[min(1, len(s)):] }
func lowerFirst(s string) string { return strings.ToLower(s[:min(1, len(s))]) + s[min(1, len(s)):] }
