package aggregator

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/proxy"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/transport"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/keelson/keelson/internal/apis/apiregistration"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/http/nodeproxy"
	"github.com/keelson/keelson/internal/observability/tracing"
	"github.com/keelson/keelson/internal/request"
)

// A backend is the extension server of one APIService, for as long as its spec stays the same.
type backend struct {
	*Aggregator
	// registered is for its spec and UID. Its status may be old.
	registered   apiregistration.APIService
	groupVersion schema.GroupVersion
	route        *nodeproxy.Route
	// broken says why the spec can lead to no connection.
	broken    error
	published atomic.Pointer[documents]
}

func (a *Aggregator) newBackend(s apiregistration.APIService) *backend {
	b := &backend{Aggregator: a, registered: s, groupVersion: apiregistration.GroupVersionOf(s)}
	b.published.Store(&documents{})
	security := &tls.Config{
		MinVersion: tls.VersionTLS12, GetClientCertificate: a.Certificate, InsecureSkipVerify: s.Spec.InsecureSkipTLSVerify,
		// The certificate must be for the Service's name, wherever that leads.
		ServerName: s.Spec.Service.Name + "." + s.Spec.Service.Namespace + ".svc",
	}
	if len(s.Spec.CABundle) > 0 {
		security.RootCAs = x509.NewCertPool()
		if !security.RootCAs.AppendCertsFromPEM(s.Spec.CABundle) {
			b.broken = errors.New("unable to load root certificates: unable to parse bytes as PEM block")
		}
	}
	b.route = nodeproxy.NewRoute(a.Resolver.Network.Dialer(egress.Cluster), security)
	return b
}

// locate returns the URL of a path on the extension server.
func (b *backend) locate(path string) (*url.URL, error) {
	service := b.registered.Spec.Service
	host, err := b.Resolver.Resolve(service.Namespace, service.Name, *service.Port)
	return &url.URL{Scheme: "https", Host: host, Path: path}, err
}

func (b *backend) proxy(w http.ResponseWriter, r *request.Request) error {
	if b.broken != nil {
		http.Error(w, b.broken.Error(), http.StatusInternalServerError)
		return nil
	}
	location, err := b.locate(r.URL.Path)
	if err != nil {
		b.Log.Debug("an APIService's Service leads nowhere", "name", b.registered.Name, "error", err)
		unavailable(w)
		return nil
	}
	// The query is written anew, so that the extension server sees only what was authorized.
	location.RawQuery = r.Query.Encode()
	out := r.Clone(cmp.Or(r.UpgradeContext, r.Context()))
	out.URL, out.Host = location, location.Host
	if !httpstream.IsUpgradeRequest(out) {
		out.Header.Del("Connection") // or a client could have the identity headers dropped as hop-by-hop ones
	}
	out.Header["Audit-Id"] = w.Header()["Audit-Id"]
	identify(out, r.User)
	tracing.Propagate(out)
	if !r.Level.Enabled("RemoteRequestHeaderUID") {
		out.Header.Del("X-Remote-Uid")
	}
	err = b.route.Forward(w, out, &proxy.UpgradeAwareHandler{
		Location: location, WrapTransport: true, RejectForwardingRedirects: b.RejectRedirects,
	})
	if err == nil {
		return nil
	}
	if errors.Is(r.Context().Err(), context.DeadlineExceeded) {
		return r.Context().Err()
	}
	http.Error(w, err.Error(), http.StatusServiceUnavailable)
	return nil
}

// identify replaces any identity in a request's headers with the user's.
func identify(r *http.Request, who user.Info) {
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Impersonate-") })
	transport.SetAuthProxyHeaders(r, who.GetName(), who.GetUID(), who.GetGroups(), who.GetExtra())
}

// A backendResponse is what an extension server answers to a request that the aggregator itself makes.
type backendResponse struct {
	code   int
	header http.Header
	body   []byte
}

// largestDocument bounds what an extension server can make this one hold.
const largestDocument = 64 << 20

// get asks as the aggregator. header may be nil.
func (b *backend) get(ctx context.Context, location *url.URL, header http.Header) (backendResponse, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return backendResponse{}, err
	}
	maps.Copy(r.Header, header)
	identify(r, &user.DefaultInfo{Name: "system:kube-aggregator", Groups: []string{user.SystemPrivilegedGroup}})
	client := http.Client{Transport: b.route, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(r)
	if err != nil {
		return backendResponse{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, largestDocument+1))
	if len(body) > largestDocument {
		err = fmt.Errorf("the answer is longer than %d bytes", largestDocument)
	}
	return backendResponse{response.StatusCode, response.Header, body}, err
}
