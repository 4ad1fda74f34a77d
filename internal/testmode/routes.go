package testmode

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/keelson/keelson/internal/config/files"
	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/registry/client"
)

// WebhookAddress is never dialed on the network. In stored objects it stands for wherever
// the server that holds them routes its webhooks, so a fork has nothing to rewrite.
const WebhookAddress = "127.0.0.1:1"

// serviceMark begins the line that keeps a rewritten webhook's Service, ahead of the certificate in its caBundle. PEM allows such text.
const serviceMark = "Service: "

// A Route sends the webhooks that name a Service to a URL on this machine, each at its own path.
// One without a namespace and a name takes those that have no other.
type Route struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	URL       string `json:"url"`
}

type routes struct {
	mu   sync.Mutex
	list []Route
}

// SetRoute replaces a Service's route, or removes it if the URL is empty.
func (c *Controls) SetRoute(route Route) error {
	if (route.Namespace == "") != (route.Name == "") {
		return errors.New("a route needs both the namespace and the name of its Service")
	}
	if route.URL != "" {
		parsed, err := url.Parse(route.URL)
		if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || !isLoopback(parsed.Hostname()) || parsed.RawQuery != "" {
			return fmt.Errorf("the route's URL is %q: it must be on this machine, as https://127.0.0.1:9443 and http://localhost:8000 are", route.URL)
		}
	}
	c.routes.mu.Lock()
	defer c.routes.mu.Unlock()
	c.routes.list = slices.DeleteFunc(c.routes.list, func(r Route) bool { return r.Namespace == route.Namespace && r.Name == route.Name })
	if route.URL != "" {
		c.routes.list = append(c.routes.list, route)
	}
	return nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// Routes returns those that are set.
func (c *Controls) Routes() []Route {
	c.routes.mu.Lock()
	defer c.routes.mu.Unlock()
	return append([]Route{}, c.routes.list...)
}

func (c *Controls) routeOf(namespace, name string) string {
	for _, route := range c.Routes() {
		if route.Namespace == namespace && route.Name == name {
			return route.URL
		}
	}
	return ""
}

// ErrNoRoute is what a webhook's call fails with if the test serves none.
var ErrNoRoute = errors.New("nothing serves the test's webhooks: call ServeWebhooks, or route their Service")

// redirect returns where a webhook's call goes.
func (c *Controls) redirect(ctx context.Context, to egress.Endpoint) (egress.Endpoint, error) {
	select {
	case <-c.attached:
	case <-ctx.Done():
		return to, ctx.Err()
	}
	service := to.Service
	path, rewritten := strings.CutPrefix(to.URL, "https://"+WebhookAddress+"/")
	if rewritten {
		line, _, _ := strings.Cut(strings.TrimPrefix(to.CABundle, serviceMark), "\n")
		service.Namespace, service.Name, _ = strings.Cut(line, "/")
		service.Path = path
	} else if to.URL != "" {
		return to, nil
	}
	base := c.routeOf(service.Namespace, service.Name)
	if base == "" && (rewritten || !c.leadsSomewhere(service)) {
		base = c.routeOf("", "")
	}
	switch {
	case base != "":
		return egress.Endpoint{URL: strings.TrimSuffix(base, "/") + "/" + strings.TrimPrefix(service.Path, "/"), Unverified: true}, nil
	case rewritten:
		return to, ErrNoRoute
	}
	return to, nil
}

// leadsSomewhere reports whether the test has made a Service one that can be reached without a cluster's network.
func (c *Controls) leadsSomewhere(to egress.Service) bool {
	service, _ := client.For[*corev1.Service](c.plane.Registry()).GetCached(to.Namespace, to.Name)
	return service != nil && (c.toEndpoints || service.Spec.Type == corev1.ServiceTypeExternalName || isLoopback(service.Spec.ClusterIP))
}

// rewriteWebhooks points an object's webhooks at WebhookAddress, since files name Services in ways that a server
// refuses, such as with a placeholder for the caBundle. What is malformed otherwise is left for the server to refuse.
func rewriteWebhooks(obj files.Object, authority []byte) {
	var hooks []any
	switch obj.GetKind() {
	case MutatingKind, ValidatingKind:
		hooks, _ = obj.Object["webhooks"].([]any)
	case DefinitionKind:
		hook, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "conversion", "webhook")
		hooks = []any{hook}
	}
	for _, hook := range hooks {
		fields, _ := hook.(map[string]any)
		config, _ := fields["clientConfig"].(map[string]any)
		service, named := config["service"].(map[string]any)
		if !named {
			continue
		}
		text := func(key string) string {
			value, _ := service[key].(string)
			return value
		}
		bundle := serviceMark + text("namespace") + "/" + text("name") + "\n" + string(authority)
		fields["clientConfig"] = map[string]any{
			"url":      "https://" + WebhookAddress + "/" + strings.TrimPrefix(text("path"), "/"),
			"caBundle": base64.StdEncoding.EncodeToString([]byte(bundle)),
		}
	}
}
