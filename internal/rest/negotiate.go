package rest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/munnerz/goautoneg"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/codec"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/request"
)

// A representation is the form in which a client wants its answer.
type representation struct {
	format codec.Format
	pretty bool
	// view is the kind to show the objects as, such as Table. It is zero for their own.
	view schema.GroupVersionKind
}

const (
	tableView        = "Table"
	metadataView     = "PartialObjectMetadata"
	metadataListView = "PartialObjectMetadataList"
)

var allFormats = []codec.Format{codec.JSON, codec.YAML, codec.Protobuf}

// negotiate returns the client's favourite among the representations that offered accepts.
func negotiate(r *request.Request, offered func(representation) bool) (representation, bool) {
	header := r.Header.Get("Accept")
	if plain := (representation{format: codec.Format(cmp.Or(header, string(codec.JSON)))}); slices.Contains(allFormats, plain.format) {
		plain.pretty = wantsPretty(r)
		return plain, offered(plain)
	}
	for _, clause := range goautoneg.ParseAccept(header) {
		if stream := clause.Params["stream"]; stream != "" && stream != "watch" {
			continue
		}
		as := representation{
			pretty: clause.Params["pretty"] == "1" || wantsPretty(r),
			view:   schema.GroupVersionKind{Group: clause.Params["g"], Version: clause.Params["v"], Kind: clause.Params["as"]},
		}
		for _, as.format = range allFormats {
			media := clause.Type + "/" + clause.SubType
			if (media == string(as.format) || media == "application/*" || media == "*/*") && offered(as) {
				return as, true
			}
		}
	}
	return representation{}, false
}

// wantsPretty reports whether JSON is to be indented, as it is by default for people.
func wantsPretty(r *request.Request) bool {
	if asked := r.Query.Get("pretty"); asked != "" {
		pretty, _ := strconv.ParseBool(asked)
		return pretty
	}
	agent := r.UserAgent()
	return strings.HasPrefix(agent, "curl") || strings.HasPrefix(agent, "Wget") || strings.HasPrefix(agent, "Mozilla")
}

func negotiateFor(req *registry.Request, r *request.Request) (representation, error) {
	row, watching := req.Resource, req.Verb == registry.Watch
	offered := func(as representation) bool {
		protobuf := as.format == codec.Protobuf
		if as.view.Empty() {
			return !protobuf || row.HasProtobuf()
		}
		if as.view.Group != metav1.GroupName || as.view.Version != "v1" && as.view.Version != "v1beta1" {
			return false
		}
		if as.view.Kind == tableView {
			return !protobuf && row.Allows(registry.Get)
		}
		return as.view.Kind == metadataView || as.view.Kind == metadataListView
	}
	as, found := negotiate(r, offered)
	if !found {
		return as, errNotAcceptable(r, !row.Main().Unstructured(), req.Verb == registry.List || watching)
	}
	if watching {
		if as, found = negotiate(r, func(as representation) bool { return as.format != codec.YAML && offered(as) }); !found {
			return as, errOnlyAccepted(codec.JSON+";stream=watch", codec.Protobuf+";stream=watch")
		}
		as.pretty = false
	}
	return as, nil
}

// errNotAcceptable has the reference's two wordings: its router's, if it has
// a route and the client names no format that it knows, and else its handlers'.
func errNotAcceptable(r *request.Request, routed, streams bool) error {
	header := r.Header.Get("Accept")
	known := strings.Contains(header, "*/*") ||
		slices.ContainsFunc(allFormats, func(format codec.Format) bool { return strings.Contains(header, string(format)) })
	if known || !routed {
		return errOnlyAccepted(allFormats...)
	}
	available := allFormats
	if streams {
		available = append(slices.Clip(available), codec.JSON+";stream=watch", codec.Protobuf+";stream=watch")
	}
	return errGeneric(http.StatusNotAcceptable, "406: Not Acceptable\n\nAvailable representations: "+join(available))
}

func join[S ~string](names []S) string {
	var text []string
	for _, name := range names {
		text = append(text, string(name))
	}
	return strings.Join(text, ", ")
}

// acceptsLog is for a connection that the reference routes as a read. It answers in text/plain,
// and yet refuses a client that takes nothing else.
func acceptsLog(r *request.Request) error {
	if _, found := negotiate(r, func(representation) bool { return true }); found {
		return nil
	}
	if strings.Contains(r.Header.Get("Accept"), "text/plain") {
		return errOnlyAccepted(allFormats...)
	}
	return errGeneric(http.StatusNotAcceptable, "406: Not Acceptable\n\nAvailable representations: text/plain, "+join(allFormats))
}
