package nodeproxy

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/proxy"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// A target is what a proxy's URL gives as the name: [scheme:]name[:port].
type target struct{ scheme, name, port string }

// A locator finds the host and scheme of a target, and the route there.
type locator func(req *resource.Request, to target) (*url.URL, *Route, error)

func proxyTo(kind string, options func(path string) runtime.Object, locate locator) resource.Connection {
	serve := func(req *resource.Request, w http.ResponseWriter, r *http.Request) error {
		path, err := pathBelow(r)
		if err != nil {
			return err
		}
		if err := runAdmission(req, r, options(path)); err != nil {
			return err
		}
		scheme, name, port, valid := utilnet.SplitSchemeNamePort(req.Name)
		if !valid {
			return badRequest("invalid %s request %q", req.Resource.Singular, req.Name)
		}
		location, route, err := locate(req, target{cmp.Or(scheme, "http"), name, port})
		if err != nil {
			return err
		}
		location.Path, location.RawQuery = utilnet.JoinPreservingTrailingSlash("", path), r.URL.RawQuery
		if prefix := request.Prefix(r); prefix != "" {
			r = r.Clone(r.Context())
			r.URL.Path, r.URL.RawPath = prefix+r.URL.Path, "" // links and redirects in the response are rewritten to lead here
		}
		return route.Forward(w, r, &proxy.UpgradeAwareHandler{Location: location, WrapTransport: true})
	}
	return resource.Connection{
		Name: "proxy", Kind: kind, HasPath: true, Serve: serve,
		Verbs: []resource.Verb{resource.Create, resource.Delete, resource.Get, resource.Patch, resource.Update},
	}
}

// pathBelow returns what follows the subresource's name in a request's path.
func pathBelow(r *http.Request) (string, error) {
	parsed, err := request.Parse(r)
	if err != nil {
		return "", err
	}
	path := strings.Join(append([]string{""}, parsed.Parts[3:]...), "/")
	if strings.HasSuffix(r.URL.Path, "/") {
		path += "/"
	}
	return path, nil
}

func (g *Gateway) locatePod(req *resource.Request, to target) (*url.URL, *Route, error) {
	pod, err := fetch[*corev1.Pod](req, req.Namespace, to.name)
	if err != nil {
		return nil, nil, err
	}
	for i := range pod.Spec.Containers {
		if ports := pod.Spec.Containers[i].Ports; to.port == "" && len(ports) > 0 {
			to.port = strconv.Itoa(int(ports[0].ContainerPort))
		}
	}
	address := netutils.ParseIPSloppy(pod.Status.PodIP)
	if err := refuseUnsafe(address); err != nil {
		return nil, nil, err
	}
	return to.at(address.String()), g.workload, nil
}

func (g *Gateway) locateNode(req *resource.Request, to target) (*url.URL, *Route, error) {
	kubelet, err := g.kubeletOf(req, to.name)
	if err != nil {
		return nil, nil, err
	}
	if err := refuseUnsafeHost(req.Context, kubelet.Hostname()); err != nil {
		return nil, nil, err
	}
	if to.port == "" || to.port == kubelet.Port() {
		return kubelet, g.kubelet, nil
	}
	return to.at(kubelet.Hostname()), g.workload, nil
}

func (g *Gateway) locateService(req *resource.Request, to target) (*url.URL, *Route, error) {
	portName, err := servicePortName(req, to)
	if err != nil {
		return nil, nil, err
	}
	endpoints, err := endpointsOf(req, to.name)
	if err != nil {
		return nil, nil, err
	}
	if len(endpoints.Subsets) == 0 {
		return nil, nil, errNoEndpoints(to.name)
	}
	for _, i := range rand.Perm(len(endpoints.Subsets)) {
		subset := endpoints.Subsets[i]
		port := slices.IndexFunc(subset.Ports, func(p corev1.EndpointPort) bool { return p.Name == portName })
		if port < 0 {
			continue
		}
		for _, j := range rand.Perm(len(subset.Addresses)) {
			if address := subset.Addresses[j]; belongsToPod(req, address) {
				to.port = strconv.Itoa(int(subset.Ports[port].Port))
				return to.at(address.IP), g.workload, nil
			}
		}
	}
	return nil, nil, errNoEndpoints(req.Name)
}

// endpointsOf returns a Service's backends. From 1.37 they are those of its EndpointSlices, each of which becomes a subset.
func endpointsOf(req *resource.Request, service string) (*corev1.Endpoints, error) {
	if !req.Level().AtLeast(37) {
		return fetch[*corev1.Endpoints](req, req.Namespace, service)
	}
	if _, err := fetch[*corev1.Service](req, req.Namespace, service); err != nil {
		return nil, err
	}
	endpoints, stored := &corev1.Endpoints{}, client.For[*discoveryv1.EndpointSlice](req.Registry)
	for _, entry := range stored.Entries(req.Namespace, egress.SlicesOf(service)) {
		slice, err := stored.DecodeCached(entry)
		if err != nil {
			return nil, err
		}
		var subset corev1.EndpointSubset
		for _, port := range slice.Ports {
			if port.Port != nil {
				subset.Ports = append(subset.Ports, corev1.EndpointPort{Name: ptr.Deref(port.Name, ""), Port: *port.Port})
			}
		}
		for _, endpoint := range slice.Endpoints {
			if len(endpoint.Addresses) > 0 && ptr.Deref(endpoint.Conditions.Ready, true) {
				subset.Addresses = append(subset.Addresses, corev1.EndpointAddress{IP: endpoint.Addresses[0], TargetRef: endpoint.TargetRef})
			}
		}
		endpoints.Subsets = append(endpoints.Subsets, subset)
	}
	return endpoints, nil
}

// servicePortName returns the name of the port that a target gives by name or number.
func servicePortName(req *resource.Request, to target) (string, error) {
	number, err := strconv.ParseInt(to.port, 10, 64)
	if err != nil {
		return to.port, nil //nolint:nilerr // it is a name already
	}
	service, err := fetch[*corev1.Service](req, req.Namespace, to.name)
	if err != nil {
		return "", err
	}
	for _, port := range service.Spec.Ports {
		if int64(port.Port) == number {
			return port.Name, nil
		}
	}
	return "", apierrors.NewServiceUnavailable(fmt.Sprintf("no service port %d found for service %q", number, to.name))
}

// belongsToPod keeps whoever may write Endpoints from steering the proxy to any address that they like.
func belongsToPod(req *resource.Request, address corev1.EndpointAddress) bool {
	if address.TargetRef == nil {
		return false
	}
	pod, err := fetch[*corev1.Pod](req, address.TargetRef.Namespace, address.TargetRef.Name)
	return err == nil && slices.Contains(pod.Status.PodIPs, corev1.PodIP{IP: address.IP})
}

func errNoEndpoints(name string) error {
	return apierrors.NewServiceUnavailable(fmt.Sprintf("no endpoints available for service %q", name))
}

// at returns the URL of the target's scheme and port on a host.
func (t target) at(host string) *url.URL {
	return &url.URL{Scheme: t.scheme, Host: strings.TrimSuffix(net.JoinHostPort(host, t.port), ":")}
}

// refuseUnsafe refuses the addresses that lead to the server's own machine or link.
func refuseUnsafe(address net.IP) error {
	if !address.IsGlobalUnicast() {
		return apierrors.NewBadRequest("address not allowed")
	}
	return nil
}

func refuseUnsafeHost(ctx context.Context, host string) error {
	addresses, err := net.DefaultResolver.LookupIPAddr(ctx, host)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	for _, address := range addresses {
		if err := refuseUnsafe(address.IP); err != nil {
			return err
		}
	}
	return nil
}
