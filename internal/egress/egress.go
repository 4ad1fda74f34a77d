// Package egress makes a server's outgoing connections, which all come from its [Network].
// It also calls the HTTPS endpoints that API objects name, by URL or by Service.
package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/observability/tracing"
)

// An Endpoint is a webhook's address: a URL, or else a Service.
type Endpoint struct {
	URL     string
	Service Service
	// CABundle holds the CAs to trust, as PEM. Without it they are the machine's.
	CABundle string
	// Credentials, if set, has what to show there.
	Credentials *Credentials
	// Unverified takes any certificate. Only a Redirect sets it.
	Unverified bool
}

// A Redirect returns the endpoint that is called in the place of another.
type Redirect func(context.Context, Endpoint) (Endpoint, error)

// A Service is a port of a Service, and a path there.
type Service struct {
	Namespace, Name, Path string
	Port                  int32
}

// A Caller keeps the connections to a server's webhooks.
type Caller struct {
	resolver *Resolver
	clients  *lru.Cache
	// balances resolves a Service for each call, and not only for each connection.
	balances bool
}

// A webhookClient is a client, and the transport beneath its wrappers.
type webhookClient struct {
	*rest.RESTClient
	transport *http.Transport
}

const maxClients = 200

// NewCaller returns a caller that finds Services with the resolver.
func NewCaller(resolver *Resolver, l level.Level) *Caller {
	clients := lru.NewWithEvictionFunc(maxClients, func(_ lru.Key, client any) {
		client.(webhookClient).transport.CloseIdleConnections()
	})
	return &Caller{resolver: resolver, clients: clients, balances: l.Enabled("WebhookRoundTripLoadBalancing")}
}

// Close closes the idle connections.
func (c *Caller) Close() { c.clients.Clear() }

// Post sends a JSON review and returns the body of a successful answer. The webhook is told the timeout.
func (c *Caller) Post(ctx context.Context, to Endpoint, review []byte, timeout time.Duration) ([]byte, error) {
	if redirect := c.resolver.Redirect; redirect != nil {
		var err error
		if to, err = redirect(ctx, to); err != nil {
			return nil, err
		}
	}
	client, err := c.client(to)
	if err != nil {
		return nil, fmt.Errorf("could not get REST client: %w", err)
	}
	result := client.Post().SetHeader("Content-Type", runtime.ContentTypeJSON).Body(review).Timeout(timeout).Do(ctx)
	body, _ := result.Raw()
	return body, result.Error()
}

func (c *Caller) client(to Endpoint) (*rest.RESTClient, error) {
	if client, found := c.clients.Get(to); found {
		return client.(webhookClient).RESTClient, nil
	}
	dialer := c.resolver.Network.Dialer(ControlPlane)
	if to.URL == "" {
		dialer = c.resolver.DialerFor(to.Service.Namespace, to.Service.Name, to.Service.Port)
	}
	transport := &http.Transport{
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: to.Unverified},
		DialContext:         dialer.Dial,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: 25,
	}
	if to.CABundle != "" {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(to.CABundle)) {
			return nil, errors.New("unable to load root certificates: unable to parse bytes as PEM block")
		}
	}
	address, err := url.Parse(to.URL)
	if err != nil {
		return nil, err
	}
	var roundTripper http.RoundTripper = identified{transport}
	if to.URL == "" {
		// The certificate must be for the Service's name, wherever that leads.
		service := to.Service
		name := service.Name + "." + service.Namespace + ".svc"
		address = &url.URL{Scheme: "https", Host: hostPort(name, service.Port), Path: service.Path}
		transport.TLSClientConfig.ServerName = name
		resolve := func() (string, error) { return c.resolver.Resolve(service.Namespace, service.Name, service.Port) }
		if c.balances {
			roundTripper = balanced{identified{transport}, resolve}
		} else {
			transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
				resolved, err := resolve()
				if err != nil {
					return nil, err
				}
				return dialer.Dial(ctx, network, resolved)
			}
		}
	} else if !c.resolver.IgnoresProxy {
		transport.Proxy = http.ProxyFromEnvironment
	}
	roundTripper, err = to.Credentials.present(address, transport, roundTripper)
	if err != nil {
		return nil, err
	}

	client, err := rest.UnversionedRESTClientForConfigAndClient(&rest.Config{
		Host: address.Scheme + "://" + address.Host, APIPath: address.Path, QPS: -1, WarningHandler: rest.NoWarnings{},
		ContentConfig: statusesOnly(),
	}, &http.Client{Transport: tracing.Transport(roundTripper)})
	if err == nil {
		c.clients.Add(to, webhookClient{client, transport})
	}
	return client, err
}

// identified sends the User-Agent that webhooks know.
type identified struct{ *http.Transport }

func (t identified) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("User-Agent", "kube-apiserver-admission")
	return t.Transport.RoundTrip(r)
}

// balanced sends each request to the address that its Service resolves to at the time. The transport keeps connections by that address.
type balanced struct {
	identified
	resolve func() (string, error)
}

func (t balanced) RoundTrip(r *http.Request) (*http.Response, error) {
	address, err := t.resolve()
	if err != nil {
		if r.Body != nil {
			_ = r.Body.Close() // it is in memory
		}
		return nil, err
	}
	r = r.Clone(r.Context())
	r.Host, r.URL.Host = r.URL.Host, address
	return t.identified.RoundTrip(r)
}
