package hosting

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/internal/resource"
)

// A testCall is a request to one of the subresources of a host for tests.
type testCall struct {
	*tenant
	ctx   context.Context
	query url.Values
	body  []byte
	// host is the name by which the caller has reached the host.
	host string
}

// A testRoute is one verb of such a subresource. It answers with JSON, and nil stands for a Status of success.
type testRoute struct {
	serve      func(testCall) (any, error)
	parameters []string
}

// testRoutes are described in docs/testing-http.md.
func testRoutes() map[string]map[resource.Verb]testRoute {
	const get, post, remove = resource.Get, resource.Create, resource.Delete
	action := func(do func(*testCluster)) testRoute {
		return testRoute{serve: func(c testCall) (any, error) {
			if err := c.decode(&struct{}{}); err != nil {
				return nil, err
			}
			do(c.test)
			return nil, nil
		}}
	}
	return map[string]map[resource.Verb]testRoute{
		"apply":      {post: {serve: testCall.apply}},
		"clock":      {get: {serve: testCall.clock}, post: {serve: testCall.setClock}, remove: action(func(c *testCluster) { c.SetClock(nil) })},
		"compact":    {post: action((*testCluster).Compact)},
		"faults":     {get: {testCall.faults, []string{"id"}}, post: {serve: testCall.inject}, remove: {testCall.lift, []string{"id"}}},
		"fork":       {post: {serve: testCall.fork}},
		"nodes":      {post: {serve: testCall.setNode}},
		"outage":     {post: action((*testCluster).beginOutage), remove: action((*testCluster).finishOutage)},
		"podrules":   {post: {serve: testCall.setPodRules}},
		"privileges": {get: {testCall.privileges, []string{"user"}}},
		"requests": {
			get:    {testCall.requests, []string{"verbs", "user", "group", "resource", "namespace", "name"}},
			remove: action((*testCluster).ClearRequests),
		},
		"restart":   {post: action((*testCluster).Restart)},
		"routes":    {get: {serve: testCall.routes}, post: {serve: testCall.setRoute}},
		"serverlog": {get: {serve: testCall.serverLog}},
		"settle":    {post: {serve: testCall.settle}},
		"users":     {post: {serve: testCall.addUser}},
		"watches":   {remove: action((*testCluster).DropWatches)},
	}
}

// testSubresources returns none unless the host is for tests.
func (f *fleet) testSubresources() (all []keelson.Subresource[*Cluster]) {
	if !f.options.ForTests {
		return nil
	}
	routes := testRoutes()
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		all = append(all, keelson.Subresource[*Cluster]{Name: name, Serve: func(w http.ResponseWriter, call keelson.Call, c *Cluster) error {
			verb := map[string]resource.Verb{http.MethodGet: resource.Get, http.MethodPost: resource.Create, http.MethodDelete: resource.Delete}[call.Request.Method]
			return f.serveTestRoute(w, call.Request, c, routes[name][verb])
		}})
	}
	return all
}

// allowTestVerbs gives those subresources their verbs. The public Subresource has no way to say that one takes several.
func allowTestVerbs(clusters *resource.Resource) {
	for name, routes := range testRoutes() {
		clusters.Sub(name).Verbs = slices.Sorted(maps.Keys(routes))
	}
}

// maxTestBody has room for the largest sets of CustomResourceDefinitions.
const maxTestBody = 256 << 20

func (f *fleet) serveTestRoute(w http.ResponseWriter, r *http.Request, c *Cluster, route testRoute) error {
	query := r.URL.Query()
	for name := range query {
		if name != "timeout" && !slices.Contains(route.parameters, name) {
			return apierrors.NewBadRequest(fmt.Sprintf("there is no parameter %q here, only [%s]", name, strings.Join(route.parameters, " ")))
		}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxTestBody))
	if err != nil {
		return apierrors.NewBadRequest("cannot read the body: " + err.Error())
	}
	t, err := f.acquire(r.Context(), c.Name)
	if err != nil {
		return err
	}
	defer t.leave()
	if t.cluster.UID != c.UID {
		return errNotFound(c.Name)
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(t.retired, cancel)()
	answer, err := route.serve(testCall{tenant: t, ctx: ctx, query: query, body: body, host: r.Host})
	if _, isStatus := err.(*apierrors.StatusError); isStatus { //nolint:errorlint // one that is wrapped would lose its context
		return err
	} else if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if answer == nil {
		answer = metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // it fails only if the client is gone
	return nil
}

// decode refuses unknown fields, since a misspelt one would change a test in silence. No body is an empty object.
func (c testCall) decode(into any) error {
	if len(bytes.TrimSpace(c.body)) == 0 {
		return nil
	}
	unknown, err := strictjson.UnmarshalStrict(c.body, into)
	if err := errors.Join(append(unknown, err)...); err != nil {
		return fmt.Errorf("the body is not as it should be: %w", err)
	}
	return nil
}
