package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	apiserverv1beta1 "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	certutil "k8s.io/client-go/util/cert"
	konnectivity "sigs.k8s.io/apiserver-network-proxy/konnectivity-client/pkg/client"

	"github.com/keelson/keelson/internal/resource/validation"
)

// A proxy is a server that connects to addresses for others, such as konnectivity's.
// k8s.io/apiserver has dialers for one too, but they outlast their context and never read a renewed certificate.
type proxy struct {
	name string
	dial func(context.Context) (net.Conn, error)
}

func proxyOnSocket(path string) proxy {
	return proxy{path, func(ctx context.Context) (net.Conn, error) { return (&net.Dialer{}).DialContext(ctx, "unix", path) }}
}

// proxyAt returns the proxy at a URL, or reports to f what is wrong with its settings.
func proxyAt(f validation.Field, tcp *apiserverv1beta1.TCPTransport) proxy {
	address, err := url.Parse(tcp.URL)
	switch {
	case err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https":
		f.Child("url").Invalid(tcp.URL, "must be an http or https URL, such as https://127.0.0.1:8131")
	case address.Scheme == "http" && tcp.TLSConfig != nil:
		f.Child("tlsConfig").Forbidden("the URL is not https")
	case address.Scheme == "http":
		host := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "80"))
		return proxy{host, func(ctx context.Context) (net.Conn, error) { return (&net.Dialer{}).DialContext(ctx, "tcp", host) }}
	case tcp.TLSConfig == nil:
		f.Child("tlsConfig").Required("the URL is https")
	default:
		host := net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "443"))
		dialer := &tls.Dialer{Config: proxyTLS(f.Child("tlsConfig"), tcp.TLSConfig)}
		return proxy{host, func(ctx context.Context) (net.Conn, error) { return dialer.DialContext(ctx, "tcp", host) }}
	}
	return proxy{}
}

func proxyTLS(f validation.Field, files *apiserverv1beta1.TLSConfig) *tls.Config {
	security := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: files.TLSServerName}
	// Each connection reads the files anew, so that a renewed certificate needs no restart.
	security.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(files.ClientCert, files.ClientKey)
		return &pair, err
	}
	if f.Child("clientCert").Present(files.ClientCert) && f.Child("clientKey").Present(files.ClientKey) {
		if _, err := security.GetClientCertificate(nil); err != nil {
			f.Child("clientCert").Invalid(files.ClientCert, err.Error())
		}
	}
	if files.CABundle == "" {
		return security
	}
	cas, err := certutil.NewPool(files.CABundle)
	if err != nil {
		f.Child("caBundle").Invalid(files.CABundle, err.Error())
	}
	security.RootCAs = cas
	return security
}

// tunnelling returns a dialer that has open ask the proxy for an address, on a connection of its own.
// The end of a dial's context ends the wait for the proxy, and not a tunnel that is open.
func (p proxy) tunnelling(open func(ctx context.Context, toProxy net.Conn, address string) (net.Conn, error)) Dialer {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		toProxy, err := p.dial(ctx)
		if err != nil {
			return nil, fmt.Errorf("cannot reach the egress proxy for %s: %w", address, err)
		}
		keep := context.AfterFunc(ctx, func() { _ = toProxy.Close() })
		conn, err := open(ctx, toProxy, address)
		if !keep() {
			err = ctx.Err()
		}
		if err != nil {
			_ = toProxy.Close() // the cause is already known
			return nil, fmt.Errorf("the egress proxy %s did not connect to %s: %w", p.name, address, err)
		}
		return conn, nil
	}
}

func overConnect(p proxy) Dialer {
	return p.tunnelling(func(_ context.Context, conn net.Conn, address string) (net.Conn, error) {
		request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address}
		if err := request.Write(conn); err != nil {
			return nil, err
		}
		buffered := bufio.NewReader(io.LimitReader(conn, http.DefaultMaxHeaderBytes))
		response, err := http.ReadResponse(buffered, request) //nolint:bodyclose // its body is the tunnel
		if err != nil {
			return nil, err
		}
		if response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("it answered %q", response.Status)
		}
		if buffered.Buffered() == 0 {
			return conn, nil
		}
		// The far end has spoken first, as etcd does without TLS.
		early := io.LimitReader(buffered, int64(buffered.Buffered()))
		return readAhead{conn, io.MultiReader(early, conn)}, nil
	})
}

// A readAhead is a connection whose first bytes have been read already.
type readAhead struct {
	net.Conn
	all io.Reader
}

func (c readAhead) Read(into []byte) (int, error) { return c.all.Read(into) }

func overGRPC(p proxy) Dialer {
	return p.tunnelling(func(ctx context.Context, toProxy net.Conn, address string) (net.Conn, error) {
		unused := make(chan net.Conn, 1)
		unused <- toProxy
		handOver := func(context.Context, string) (net.Conn, error) {
			select {
			case conn := <-unused:
				return conn, nil
			default:
				return nil, errors.New("the connection to the proxy has ended")
			}
		}
		// The tunnel ends with its one connection, or with toProxy.
		tunnel, err := konnectivity.CreateSingleUseGrpcTunnelWithContext(ctx, context.Background(), "localhost",
			grpc.WithContextDialer(handOver), grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			return nil, err
		}
		conn, err := tunnel.DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		return addressed{conn, toProxy}, nil
	})
}

// An addressed connection has the addresses of the one that carries it. The tunnel's own are nil, which few callers expect.
type addressed struct {
	net.Conn
	carrier net.Conn
}

func (c addressed) LocalAddr() net.Addr  { return c.carrier.LocalAddr() }
func (c addressed) RemoteAddr() net.Addr { return c.carrier.RemoteAddr() }
