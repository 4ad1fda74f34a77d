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

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// A Representation is the form in which a client wants its response.
type Representation struct {
	Format codec.Format
	pretty bool
	// View is the kind to show the objects as, such as Table. It is zero for their own.
	View schema.GroupVersionKind
}

const (
	tableView        = "Table"
	metadataView     = "PartialObjectMetadata"
	metadataListView = "PartialObjectMetadataList"
)

var allFormats = []codec.Format{codec.JSON, codec.YAML, codec.Protobuf}

// Negotiate returns the client's favourite among the representations that offered accepts.
func Negotiate(r *request.Request, offered func(Representation) bool) (Representation, bool) {
	header := r.Header.Get("Accept")
	if plain := (Representation{Format: codec.Format(cmp.Or(header, string(codec.JSON)))}); slices.Contains(allFormats, plain.Format) {
		plain.pretty = wantsPretty(r)
		return plain, offered(plain)
	}
	for _, clause := range goautoneg.ParseAccept(header) {
		if stream := clause.Params["stream"]; stream != "" && stream != "watch" {
			continue
		}
		as := Representation{
			pretty: clause.Params["pretty"] == "1" || wantsPretty(r),
			View:   schema.GroupVersionKind{Group: clause.Params["g"], Version: clause.Params["v"], Kind: clause.Params["as"]},
		}
		for _, as.Format = range allFormats {
			media := clause.Type + "/" + clause.SubType
			if (media == string(as.Format) || media == "application/*" || media == "*/*") && offered(as) {
				return as, true
			}
		}
	}
	return Representation{}, false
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

func negotiateFor(req *resource.Request, r *request.Request) (Representation, error) {
	res, watching := req.Resource, req.Verb == resource.Watch
	offered := func(as Representation) bool {
		protobuf := as.Format == codec.Protobuf
		if as.View.Empty() {
			return !protobuf || res.HasProtobuf()
		}
		if as.View.Group != metav1.GroupName || as.View.Version != "v1" && as.View.Version != "v1beta1" {
			return false
		}
		if as.View.Kind == tableView {
			return !protobuf && res.Allows(resource.Get)
		}
		return as.View.Kind == metadataView || as.View.Kind == metadataListView
	}
	as, found := Negotiate(r, offered)
	if !found {
		return as, ErrNotAcceptable(r, res.HasRoutes(), req.Verb == resource.List || watching)
	}
	if watching {
		if as, found = Negotiate(r, func(as Representation) bool { return as.Format != codec.YAML && offered(as) }); !found {
			return as, errOnlyAccepted(codec.JSON+";stream=watch", codec.Protobuf+";stream=watch")
		}
		as.pretty = false
	}
	return as, nil
}

// ErrNotAcceptable has kube-apiserver's two wordings: its router's, if it has
// a route and the client names no format that it knows, and else its handlers'.
func ErrNotAcceptable(r *request.Request, routed, streams bool) error {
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
	return ErrGeneric(http.StatusNotAcceptable, "406: Not Acceptable\n\nAvailable representations: "+join(available))
}

func join[S ~string](names []S) string {
	var text []string
	for _, name := range names {
		text = append(text, string(name))
	}
	return strings.Join(text, ", ")
}

// acceptsLog is for a connection that kube-apiserver routes as a read. It answers in text/plain,
// and yet refuses a client that takes nothing else.
func acceptsLog(r *request.Request) error {
	if _, found := Negotiate(r, func(Representation) bool { return true }); found {
		return nil
	}
	if strings.Contains(r.Header.Get("Accept"), "text/plain") {
		return errOnlyAccepted(allFormats...)
	}
	return ErrGeneric(http.StatusNotAcceptable, "406: Not Acceptable\n\nAvailable representations: text/plain, "+join(allFormats))
}
