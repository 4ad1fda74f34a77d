package nodeproxy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/streaming/pkg/httpstream/wsstream"

	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// log is a read, and so passes no admission.
func (g *Gateway) log(req *resource.Request, w http.ResponseWriter, r *http.Request) error {
	options, err := logOptions(r.URL.Query())
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if errs := validation.Run(func(f validation.Field) { validateLog(f, options) }); len(errs) > 0 {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "PodLogOptions"}, req.Name, errs)
	}
	pod, err := fetch[*corev1.Pod](req, req.Namespace, req.Name)
	if err != nil {
		return err
	}
	container, err := containerOf(pod, options.Container)
	if err != nil {
		return err
	}
	if pod.Spec.NodeName == "" {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	taken, ctx := takeOver(w, r)
	defer taken.end()
	lines, err := g.logOf(ctx, req, pod, container, options)
	if err != nil {
		return err
	}
	defer lines.Close()
	// The copying goes on until either side is gone, and by then nobody can be told of an error.
	if wsstream.IsWebSocketRequest(r) {
		const greet = true
		_ = wsstream.NewReader(lines, greet, wsstream.NewDefaultReaderProtocols()).Copy(taken, r.WithContext(ctx))
	} else {
		sendLog(w, r, lines)
	}
	return nil
}

func (g *Gateway) logOf(ctx context.Context, req *resource.Request, pod *corev1.Pod, container string, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	if g.SimulatedLog != nil {
		if node, err := fetch[*corev1.Node](req, "", pod.Spec.NodeName); err == nil && egress.IsSimulatedNode(node) {
			lines, err := g.SimulatedLog(ctx, node, pod, container, options)
			return io.NopCloser(lines), err
		}
	}
	location, err := g.kubeletOf(req, pod.Spec.NodeName)
	if err != nil {
		return nil, err
	}
	location.Path, location.RawQuery = path.Join("/containerLogs", pod.Namespace, pod.Name, container), logQuery(options).Encode()
	route := g.kubelet
	if options.InsecureSkipTLSVerifyBackend {
		route = g.unverifiedKubelet
	}
	return openLog(ctx, route, location, req.Name)
}

func logOptions(query url.Values) (*corev1.PodLogOptions, error) {
	options := &corev1.PodLogOptions{
		Container: query.Get("container"), Follow: flag(query, "follow"), Previous: flag(query, "previous"),
		Timestamps: flag(query, "timestamps"), InsecureSkipTLSVerifyBackend: flag(query, "insecureSkipTLSVerifyBackend"),
	}
	if query.Has("stream") {
		options.Stream = new(query.Get("stream"))
	}
	number := func(name string, into **int64) error {
		values := query[name]
		return runtime.Convert_Slice_string_To_Pointer_int64(&values, into, nil)
	}
	var badTime error
	if query.Has("sinceTime") {
		options.SinceTime = &metav1.Time{}
		badTime = options.SinceTime.UnmarshalQueryParameter(query.Get("sinceTime"))
	}
	return options, cmp.Or(number("sinceSeconds", &options.SinceSeconds), badTime,
		number("tailLines", &options.TailLines), number("limitBytes", &options.LimitBytes))
}

func validateLog(f validation.Field, options *corev1.PodLogOptions) {
	if lines := options.TailLines; lines != nil {
		f.Child("tailLines").NonNegative(*lines)
	}
	if limit := options.LimitBytes; limit != nil && *limit < 1 {
		f.Child("limitBytes").Invalid(*limit, "must be greater than 0")
	}
	switch seconds := options.SinceSeconds; {
	case seconds == nil:
	case options.SinceTime != nil:
		f.Add(field.Forbidden(field.NewPath(""), "at most one of `sinceTime` or `sinceSeconds` may be specified"))
	case *seconds < 1:
		f.Child("sinceSeconds").Invalid(*seconds, "must be greater than 0")
	}
	if options.Stream != nil {
		f.Child("stream").Forbidden("may not be specified")
	}
}

// logQuery returns the options as a kubelet takes them.
func logQuery(options *corev1.PodLogOptions) url.Values {
	query := url.Values{}
	for name, set := range map[string]bool{"follow": options.Follow, "previous": options.Previous, "timestamps": options.Timestamps} {
		if set {
			query.Set(name, "true")
		}
	}
	numbers := map[string]*int64{"sinceSeconds": options.SinceSeconds, "tailLines": options.TailLines, "limitBytes": options.LimitBytes}
	for name, number := range numbers {
		if number != nil {
			query.Set(name, strconv.FormatInt(*number, 10))
		}
	}
	if options.SinceTime != nil {
		query.Set("sinceTime", options.SinceTime.Format(time.RFC3339))
	}
	return query
}

// openLog asks a kubelet for a log, and turns its refusal into an API error.
func openLog(ctx context.Context, route *Route, location *url.URL, podName string) (io.ReadCloser, error) {
	ask, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{
		Transport:     route,
		CheckRedirect: func(*http.Request, []*http.Request) error { return errors.New("redirects forbidden") },
	}
	response, err := client.Do(ask)
	if err != nil {
		// As text, so that a kubelet that cannot be reached in time is not taken for this request's own timeout.
		return nil, errors.New(err.Error())
	}
	code := response.StatusCode
	if code >= http.StatusOK && code <= http.StatusPartialContent {
		return response.Body, nil
	}
	defer response.Body.Close()
	const longestRefusal = 50000
	said, err := io.ReadAll(io.LimitReader(response.Body, longestRefusal))
	switch {
	case err != nil:
		return nil, apierrors.NewInternalError(err)
	case code == http.StatusInternalServerError:
		return nil, apierrors.NewInternalError(errors.New(string(said)))
	case code == http.StatusBadRequest:
		return nil, apierrors.NewBadRequest(string(said))
	}
	return nil, apierrors.NewGenericServerResponse(code, "", corev1.Resource("pods/log"), podName, string(said), 0, false)
}

func sendLog(w http.ResponseWriter, r *http.Request, lines io.Reader) {
	w.Header().Set("Content-Type", "text/plain")
	out := flushing{w, http.NewResponseController(w)}
	defer request.Interrupt(r.Context(), out.control.SetWriteDeadline, lastWrite)()
	if out.control.Flush() == nil {
		_, _ = io.Copy(out, lines)
	}
}

// flushing sends each write at once.
type flushing struct {
	w       io.Writer
	control *http.ResponseController
}

func (f flushing) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, f.control.Flush()
}
