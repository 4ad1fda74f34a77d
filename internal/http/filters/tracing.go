package filters

import (
	"cmp"
	"net/http"
	"path"
	"slices"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/observability/tracing"
	"github.com/keelson/keelson/internal/request"
)

// withTracing makes a span of a request. A server that exports none still passes its client's trace on to webhooks.
func (c *Config) withTracing(x *exchange, next handler) {
	r := x.r
	if c.Tracer == nil {
		if r.Header["Traceparent"] != nil {
			r.Request = r.WithContext(tracing.Continue(r.Request))
		}
		next(x)
		return
	}
	groups := r.User.GetGroups()
	ctx, end := c.Tracer.Start(tracing.Request{
		Request: r.Request, Name: spanName(r), AuditID: x.auditID[0],
		Trusted: slices.Contains(groups, user.SystemPrivilegedGroup) || slices.Contains(groups, user.MonitoringGroup),
	})
	defer func() { end(cmp.Or(x.w.code, http.StatusOK)) }()
	r.Request = r.WithContext(ctx)
	next(x)
}

// spanName returns kube-apiserver's name for a request, such as "GET /api/v1/namespaces/{:namespace}/pods/{:name}".
func spanName(r *request.Request) string {
	if !r.IsResourceRequest() {
		return r.Method
	}
	root, namespace, name := "/apis", "", ""
	if r.Group == "" {
		root = "/api"
	}
	if r.Namespace != "" {
		namespace = "namespaces/{:namespace}"
	}
	if r.Name != "" {
		name = "{:name}"
	}
	return r.Method + " " + path.Join(root, r.Group, r.Version, namespace, r.Resource, name, r.Subresource)
}
