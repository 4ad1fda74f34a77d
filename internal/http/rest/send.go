package rest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// sendResult answers with one object.
func (x *exchange) sendResult(code int, result resource.Result) error {
	if status, ok := result.Object.(*metav1.Status); ok {
		status.SetGroupVersionKind(statusKind)
		x.r.Exchanged.NoteStatus(status)
		return SendObject(x.w, x.r, cmp.Or(int(status.Code), code), x.as, status)
	}
	if x.as.View.Kind == metadataListView {
		return x.errWrongView("is not a list", x.req.Resource.Body.Kind)
	}
	x.noteResult(result)
	appendOne, err := x.objectAppender()
	if err != nil {
		return err
	}
	b := newBody(x.w, x.r, code, string(x.as.Format))
	if b.data, err = appendOne(b.data, result); err == nil {
		b.data, err = x.as.formatText(b.data)
	}
	return b.finish(err)
}

// An appender appends one object in the client's representation, as protobuf or compact JSON.
type appender func(out []byte, result resource.Result) ([]byte, error)

func (x *exchange) objectAppender() (appender, error) {
	if x.as.View.Kind == tableView {
		t, err := x.tableWriter()
		return t.appendTable, err
	}
	d := x.itemRenderer()
	return func(out []byte, result resource.Result) ([]byte, error) {
		if !x.r.IsReadOnly() {
			if whole, ok := d.appendUncached(out, result.Entry); ok {
				return whole, nil
			}
		}
		item, err := d.result(result)
		if err != nil {
			return out, err
		}
		return d.appendObject(out, item), nil
	}, nil
}

func (d *renderer) result(result resource.Result) ([]byte, error) {
	if result.Entry != nil {
		return d.one(result.Entry)
	}
	return d.encode(result.Object)
}

// errWrongView names kube-apiserver's Go type, as its message does.
func (x *exchange) errWrongView(complaint, kind string) error {
	group, _, _ := strings.Cut(x.req.Resource.Body.Group, ".")
	return errUnacceptable(fmt.Sprintf("you requested %s, but the requested object %s (*%s.%s)",
		x.as.View.Kind, complaint, cmp.Or(group, "core"), kind))
}

// SendObject answers with an object that is not a resource's, and that has its kind set.
func SendObject(w http.ResponseWriter, r *request.Request, code int, as Representation, obj runtime.Object) error {
	r.Exchanged.NoteResponse(obj)
	data, err := Marshal(as.Format, obj)
	if err != nil {
		return err
	}
	return SendEncoded(w, r, code, as, string(as.Format), data)
}

// SendEncoded answers with protobuf or compact JSON, which it leaves unchanged.
func SendEncoded(w http.ResponseWriter, r *request.Request, code int, as Representation, contentType string, data []byte) error {
	b := newBody(w, r, code, contentType)
	var err error
	b.data, err = as.formatText(append(b.data, data...))
	return b.finish(err)
}

// Marshal encodes an object that is not a resource's, and that has its kind set.
func Marshal(format codec.Format, obj runtime.Object) ([]byte, error) {
	if format != codec.Protobuf {
		return json.Marshal(obj)
	}
	raw, err := obj.(codec.Message).Marshal()
	return codec.AppendEnvelope(nil, obj.GetObjectKind().GroupVersionKind(), raw), err
}
