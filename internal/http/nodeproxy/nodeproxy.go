// Package nodeproxy serves the subresources that lead to a kubelet, a pod or a
// Service: logs, exec, attach, port forwarding and the three proxies.
//
// Every connection that it makes or takes over ends with its request's context.
package nodeproxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// Config says how to reach kubelets.
type Config struct {
	// AddressTypes are the kinds of a Node's addresses to use, the preferred first.
	AddressTypes []string
	// Port is for a Node that reports none.
	Port int
	// Timeout bounds the making of a connection.
	Timeout time.Duration
	// Without a CAFile, a kubelet's certificate is not verified.
	CAFile, CertFile, KeyFile string
}

// Defaults returns kube-apiserver's settings.
func Defaults() Config {
	return Config{
		AddressTypes: []string{"Hostname", "InternalDNS", "InternalIP", "ExternalDNS", "ExternalIP"},
		Port:         10250,
		Timeout:      5 * time.Second,
	}
}

// A Gateway holds a server's routes to kubelets and workloads.
type Gateway struct {
	// SimulatedLog, if set, answers for the kubelets of simulated nodes.
	SimulatedLog func(ctx context.Context, node *corev1.Node, pod *corev1.Pod, container string, options *corev1.PodLogOptions) (io.Reader, error)

	config Config
	// Only the routes to kubelets show the client certificate.
	kubelet, unverifiedKubelet, workload *Route
}

// New returns a gateway that makes its connections with dial.
func New(config Config, dial egress.Dialer) (*Gateway, error) {
	verified := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: config.CAFile == ""}
	if config.CAFile != "" {
		cas, err := pki.ReadCertificates(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("--kubelet-certificate-authority: %w", err)
		}
		verified.RootCAs = pki.Pool(cas)
	}
	var err error
	if verified.GetClientCertificate, err = pki.ClientCertificate(config.CertFile, config.KeyFile); err != nil {
		return nil, fmt.Errorf("--kubelet-client-certificate and --kubelet-client-key: %w", err)
	}
	unverified := verified.Clone()
	unverified.InsecureSkipVerify = true
	return &Gateway{
		config:            config,
		kubelet:           NewRoute(dial.Within(config.Timeout), verified),
		unverifiedKubelet: NewRoute(dial.Within(config.Timeout), unverified),
		workload:          NewRoute(dial, &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: true}),
	}, nil
}

// Close closes the idle connections.
func (g *Gateway) Close() {
	for _, route := range []*Route{g.kubelet, g.unverifiedKubelet, g.workload} {
		route.Close()
	}
}

// PodConnections returns the subresources of pods.
func (g *Gateway) PodConnections() []resource.Connection {
	upgrades := []resource.Verb{resource.Create, resource.Get}
	return []resource.Connection{
		{Name: "log", Kind: "Pod", Verbs: []resource.Verb{resource.Get}, Serve: g.log},
		{Name: "exec", Kind: "PodExecOptions", Verbs: upgrades, Serve: g.exec},
		{Name: "attach", Kind: "PodAttachOptions", Verbs: upgrades, Serve: g.attach},
		{Name: "portforward", Kind: "PodPortForwardOptions", Verbs: upgrades, Serve: g.portForward},
		proxyTo("PodProxyOptions", func(path string) runtime.Object { return &corev1.PodProxyOptions{Path: path} }, g.locatePod),
	}
}

// ServiceConnections returns the subresources of Services.
func (g *Gateway) ServiceConnections() []resource.Connection {
	options := func(path string) runtime.Object { return &corev1.ServiceProxyOptions{Path: path} }
	return []resource.Connection{proxyTo("ServiceProxyOptions", options, g.locateService)}
}

// NodeConnections returns the subresources of Nodes.
func (g *Gateway) NodeConnections() []resource.Connection {
	options := func(path string) runtime.Object { return &corev1.NodeProxyOptions{Path: path} }
	return []resource.Connection{proxyTo("NodeProxyOptions", options, g.locateNode)}
}

// runAdmission runs admission on a connection with the given options.
func runAdmission(req *resource.Request, r *http.Request, options runtime.Object) error {
	if r.URL.Query().Has("dryRun") {
		return apierrors.NewBadRequest("dryRun is not supported")
	}
	admission := req.Registry.Admission()
	if admission == nil {
		return nil
	}
	options.GetObjectKind().SetGroupVersionKind(req.Resource.Body)
	a := &resource.Attributes{Request: req, Operation: resource.Connecting, Options: options}
	if err := admission.Mutate(a); err != nil {
		return err
	}
	return admission.Validate(a)
}

// fetch reads an object. Whatever is missing is reported as the request's own resource, as kube-apiserver does.
func fetch[T resource.Object](req *resource.Request, namespace, name string) (T, error) {
	obj, err := client.For[T](req.Registry).Get(req.Context, namespace, name)
	if apierrors.IsNotFound(err) {
		err = apierrors.NewNotFound(req.Resource.GroupResource(), name)
	}
	return obj, err
}

// kubeletOf returns the URL, without a path, of a Node's kubelet.
func (g *Gateway) kubeletOf(req *resource.Request, nodeName string) (*url.URL, error) {
	node, err := fetch[*corev1.Node](req, "", nodeName)
	if err != nil {
		return nil, err
	}
	if egress.IsSimulatedNode(node) {
		return nil, badRequest("node %s is simulated: nothing runs on it, so there is nothing to connect to", nodeName)
	}
	port := int(node.Status.DaemonEndpoints.KubeletEndpoint.Port)
	if port <= 0 {
		port = g.config.Port
	}
	for _, preferred := range g.config.AddressTypes {
		for _, address := range node.Status.Addresses {
			if string(address.Type) == preferred {
				return &url.URL{Scheme: "https", Host: net.JoinHostPort(address.Address, strconv.Itoa(port))}, nil
			}
		}
	}
	return nil, fmt.Errorf("no preferred addresses found; known addresses: %v", node.Status.Addresses)
}

// containerOf returns the container that a request means, which it need not name if there is only one.
func containerOf(pod *corev1.Pod, asked string) (string, error) {
	if asked == "" && len(pod.Spec.Containers) == 1 {
		return pod.Spec.Containers[0].Name, nil
	}
	var names []string
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			names = append(names, containers[i].Name)
		}
	}
	for i := range pod.Spec.EphemeralContainers {
		names = append(names, pod.Spec.EphemeralContainers[i].Name)
	}
	switch {
	case asked == "":
		return "", badRequest("a container name must be specified for pod %s, choose one of: %s", pod.Name, names)
	case !slices.Contains(names, asked):
		return "", badRequest("container %s is not valid for pod %s", asked, pod.Name)
	}
	return asked, nil
}

// flag reads a boolean parameter, which is true if it is there and is not "0" or "false".
func flag(query url.Values, name string) (set bool) {
	values := query[name]
	_ = runtime.Convert_Slice_string_To_bool(&values, &set, nil) // every text is one or the other
	return set
}

func badRequest(format string, args ...any) error {
	return apierrors.NewBadRequest(fmt.Sprintf(format, args...))
}
