package rest

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/keelson/keelson/internal/resource"
)

// table is a metav1.Table whose rows are already encoded.
type table struct {
	metav1.TypeMeta
	Meta    metav1.ListMeta                `json:"metadata"`
	Columns []metav1.TableColumnDefinition `json:"columnDefinitions"`
	Rows    []json.RawMessage              `json:"rows"`
}

// A tableWriter makes the tables of one request.
type tableWriter struct {
	*exchange
	// included renders the object in each row. It is nil if rows have none.
	included *renderer
	// headed says that the columns have been sent, which a watch does once.
	headed bool
}

func (x *exchange) tableWriter() (*tableWriter, error) {
	options := &metav1.TableOptions{IncludeObject: metav1.IncludeObjectPolicy(x.r.Query.Get("includeObject"))}
	if errs := metavalidation.ValidateTableOptions(options); len(errs) > 0 {
		return nil, badRequest("Unable to convert to Table as requested: %v", errs.ToAggregate())
	}
	t := &tableWriter{exchange: x}
	switch options.IncludeObject {
	case metav1.IncludeNone:
	case metav1.IncludeObject:
		t.included = x.renderer(false, x.req.Resource.Body)
	default:
		t.included = x.renderer(false, x.as.View.GroupVersion().WithKind(metadataView))
	}
	return t, nil
}

func (t *tableWriter) frame(meta metav1.ListMeta, rows []json.RawMessage) []byte {
	frame := table{Meta: meta, Rows: rows}
	frame.SetGroupVersionKind(t.as.View)
	if !t.headed {
		frame.Columns, t.headed = t.req.Resource.ColumnDefinitions(), true
	}
	return plainJSON(frame)
}

// appendTable is an appender of tables with one row.
func (t *tableWriter) appendTable(out []byte, result resource.Result) (_ []byte, err error) {
	obj, _ := result.Object.(resource.Object)
	if result.Entry != nil {
		if obj, err = t.req.Resource.Object(t.req.Context, result.Entry); err != nil {
			return out, err
		}
	}
	row, err := t.row(obj, t.Registry.Now())
	if err != nil {
		return out, err
	}
	return append(out, t.frame(metav1.ListMeta{ResourceVersion: obj.GetResourceVersion()}, []json.RawMessage{row})...), nil
}

func (t *tableWriter) eachRow(entries []*resource.Entry, visit func(row []byte) error) error {
	entries, err := t.req.Resource.InRowOrder(t.req.Context, entries)
	if err != nil {
		return err
	}
	now := t.Registry.Now()
	for batch := range batches(t.req.Resource, entries) {
		objects, err := t.req.Resource.Objects(t.req.Context, batch...)
		if err != nil {
			return err
		}
		for _, obj := range objects {
			row, err := t.row(obj, now)
			if err == nil {
				err = visit(row)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tableWriter) row(obj resource.Object, now time.Time) ([]byte, error) {
	row := t.req.Resource.Row(obj, now)
	if t.included != nil {
		item, err := t.included.encode(obj)
		if err != nil {
			return nil, err
		}
		row.Object.Raw = t.included.appendObject(nil, item)
	}
	return json.Marshal(row)
}
