package e2e

import (
	"archive/tar"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	"k8s.io/utils/exec"

	"github.com/keelson/keelson/internal/auth/pki"
	"github.com/keelson/keelson/test/harness"
)

const (
	nodeAddress = "192.0.2.10"
	podPath     = "/api/v1/namespaces/default/pods/a"
)

// A node is a server with the pod "a", and a stand-in kubelet that speaks the real streaming protocols.
type node struct {
	*harness.Server
	network *harness.Network
	stop    func() error
	kubectl harness.Kubectl
	// ended is closed with the test.
	ended <-chan struct{}
	// files are the container's, by base name.
	files sync.Map
}

// issue returns a new authority and the TLS settings of a server that has a certificate from it, and requires one.
func issue(t *testing.T, host string) (*pki.Pair, *tls.Config) {
	t.Helper()
	ca, err := pki.NewCA("backend-ca")
	harness.Must(t, err)
	serving, err := ca.IssueServer(host)
	harness.Must(t, err)
	return ca, &tls.Config{
		Certificates: []tls.Certificate{serving.TLS}, NextProtos: []string{"h2", "http/1.1"},
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: pki.Pool([]*x509.Certificate{ca.TLS.Leaf}),
	}
}

// clientFlags returns two flags that name a new client certificate and its key.
func clientFlags(t *testing.T, ca *pki.Pair, certFlag, keyFlag string) []string {
	t.Helper()
	client, err := ca.IssueClient("apiserver")
	harness.Must(t, err)
	return []string{certFlag + "=" + harness.File(t, "crt", client.CertPEM), keyFlag + "=" + harness.File(t, "key", client.KeyPEM)}
}

func startNode(t *testing.T, flags ...string) *node {
	t.Helper()
	n := &node{network: &harness.Network{}, ended: t.Context().Done()}
	ca, security := issue(t, nodeAddress)
	n.network.Serve(t, nodeAddress+":10250", security, n.routes(t))
	n.Server, n.stop = n.network.Start(t, slices.Concat(clientFlags(t, ca, "--kubelet-client-certificate", "--kubelet-client-key"), []string{
		"--kubelet-certificate-authority=" + harness.File(t, "ca", ca.CertPEM),
		"--kubelet-preferred-address-types=InternalIP,ExternalIP", "--disable-admission-plugins=ServiceAccount",
	}, flags)...)
	n.kubectl = harness.NewKubectl(t, n.Kubeconfig(t, "admin"))
	create(t, n.Server, "/api/v1/nodes", `{"metadata":{"name":"n"},"status":{"addresses":[
		{"type":"ExternalIP","address":"192.0.2.99"},{"type":"InternalIP","address":%q}]}}`, nodeAddress)
	create(t, n.Server, path.Dir(podPath), `{"metadata":{"name":"a"},"spec":{"nodeName":"n",
		"containers":[{"name":"main","image":"i","stdin":true,"ports":[{"containerPort":8080}]}]}}`)
	mergePatch(t, n.Server, podPath+"/status", `{"status":{"phase":"Running"}}`)
	return n
}

func (n *node) routes(t *testing.T) http.Handler {
	const idle, creation = time.Hour, time.Minute
	mux := http.NewServeMux()
	mux.HandleFunc("/{verb}/default/a/main", func(w http.ResponseWriter, r *http.Request) {
		options, err := remotecommand.NewOptions(r)
		switch {
		case r.PathValue("verb") == "containerLogs":
			fmt.Fprintln(w, "asked for", r.URL.RawQuery)
			if r.URL.Query().Has("follow") {
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			}
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		case r.PathValue("verb") == "exec":
			remotecommand.ServeExec(w, r, n, "a", "", "main", r.URL.Query()["command"], options, idle, creation, remotecommand.SupportedStreamingProtocols)
		default:
			remotecommand.ServeAttach(w, r, n, "a", "", "main", options, idle, creation, remotecommand.SupportedStreamingProtocols)
		}
	})
	mux.HandleFunc("/portForward/default/a", func(w http.ResponseWriter, r *http.Request) {
		portforward.ServePortForward(w, r, n, "a", "", &portforward.V4Options{}, idle, creation, portforward.SupportedProtocols)
	})
	mux.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the kubelet is well") })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if credential := r.Header.Get("Authorization"); credential != "" {
			t.Errorf("the kubelet was given the client's credential %q", credential)
		}
		mux.ServeHTTP(w, r)
	})
}

func (n *node) ExecInContainer(_ context.Context, _, _, _ string, command []string, in io.Reader, out, errOut io.WriteCloser,
	_ bool, resize <-chan remotecommand.TerminalSize, _ time.Duration,
) error {
	switch command[0] {
	case "cat":
		_, err := io.Copy(out, in)
		return err
	case "fail":
		fmt.Fprintln(errOut, "it went wrong:", strings.Join(command[1:], "|"))
		return exec.CodeExitError{Err: errors.New("exit status 3"), Code: 3}
	case "sizes":
		for size := range resize {
			fmt.Fprintf(out, "%dx%d\n", size.Width, size.Height)
		}
		return nil
	case "hang":
		fmt.Fprintln(out, "hanging")
		<-n.ended
		return nil
	case "tar":
		return n.tar(command, in, out)
	}
	return exec.CodeExitError{Err: errors.New("no such command"), Code: 127}
}

// tar extracts or archives one file, as kubectl cp asks it to.
func (n *node) tar(command []string, in io.Reader, out io.Writer) error {
	if in != nil {
		archive := tar.NewReader(in)
		header, err := archive.Next()
		if err != nil {
			return err
		}
		content, err := io.ReadAll(archive)
		n.files.Store(path.Base(header.Name), content)
		_, rest := io.Copy(io.Discard, in)
		return errors.Join(err, rest)
	}
	name := command[len(command)-1]
	stored, found := n.files.Load(path.Base(name))
	if !found {
		return errors.New("no such file")
	}
	archive, content := tar.NewWriter(out), stored.([]byte)
	if err := archive.WriteHeader(&tar.Header{Name: name[1:], Mode: 0o600, Size: int64(len(content))}); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return errors.Join(err, archive.Close())
}

func (n *node) AttachContainer(_ context.Context, _, _, _ string, in io.Reader, out, _ io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize) error {
	heard, err := io.ReadAll(in)
	fmt.Fprintf(out, "main heard %s", heard)
	return err
}

// PortForward names the port, and then echoes.
func (n *node) PortForward(_ context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	fmt.Fprintln(stream, "port", port)
	_, err := io.Copy(stream, stream)
	return err
}
