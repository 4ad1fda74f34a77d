package nodeproxy

import (
	"net/http"
	"net/url"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/proxy"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"github.com/keelson/keelson/internal/resource"
)

// A session is what exec and attach have in common: a container, and which of its streams are wanted.
type session = corev1.PodAttachOptions

func sessionOf(query url.Values) *session {
	return &session{
		Container: query.Get("container"),
		Stdin:     flag(query, "stdin"), Stdout: flag(query, "stdout"), Stderr: flag(query, "stderr"), TTY: flag(query, "tty"),
	}
}

func (g *Gateway) attach(req *resource.Request, w http.ResponseWriter, r *http.Request) error {
	options := sessionOf(r.URL.Query())
	if err := runAdmission(req, r, options); err != nil {
		return err
	}
	return g.join(req, w, r, options, nil)
}

func (g *Gateway) exec(req *resource.Request, w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	s := sessionOf(query)
	o := &corev1.PodExecOptions{
		Container: s.Container, Stdin: s.Stdin, Stdout: s.Stdout, Stderr: s.Stderr, TTY: s.TTY, Command: query["command"],
	}
	if err := runAdmission(req, r, o); err != nil {
		return err
	}
	admitted := &session{Container: o.Container, Stdin: o.Stdin, Stdout: o.Stdout, Stderr: o.Stderr, TTY: o.TTY}
	return g.join(req, w, r, admitted, o.Command)
}

// join connects a client to a container's streams. The kubelet's path begins with the subresource's name.
func (g *Gateway) join(req *resource.Request, w http.ResponseWriter, r *http.Request, s *session, command []string) error {
	pod, err := fetch[*corev1.Pod](req, req.Namespace, req.Name)
	if err != nil {
		return err
	}
	container, err := containerOf(pod, s.Container)
	if err != nil {
		return err
	}
	location, err := g.kubeletRunning(req, pod)
	if err != nil {
		return err
	}
	query := url.Values{corev1.ExecCommandParam: command}
	for name, wanted := range map[string]bool{
		corev1.ExecStdinParam: s.Stdin, corev1.ExecStdoutParam: s.Stdout, corev1.ExecStderrParam: s.Stderr, corev1.ExecTTYParam: s.TTY,
	} {
		if wanted {
			query.Set(name, "1")
		}
	}
	location.Path, location.RawQuery = path.Join("/", req.Resource.Subresource, pod.Namespace, pod.Name, container), query.Encode()
	if wsstream.IsWebSocketRequestWithStreamCloseProtocol(r) && req.Level().Enabled("TranslateStreamCloseWebsocketRequests") {
		g.translate(w, r, location, s)
		return nil
	}
	return g.upgrade(w, r, location)
}

func (g *Gateway) kubeletRunning(req *resource.Request, pod *corev1.Pod) (*url.URL, error) {
	if pod.Spec.NodeName == "" {
		return nil, badRequest("pod %s does not have a host assigned", pod.Name)
	}
	return g.kubeletOf(req, pod.Spec.NodeName)
}

// upgrade leaves the protocol to the client and the kubelet.
func (g *Gateway) upgrade(w http.ResponseWriter, r *http.Request, location *url.URL) error {
	return g.kubelet.Forward(w, r, &proxy.UpgradeAwareHandler{Location: location, UpgradeRequired: true})
}
