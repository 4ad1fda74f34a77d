package resource

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A Column is one column of what kubectl get prints. One without a name adds a cell and no heading.
type Column[T Object] struct {
	Definition metav1.TableColumnDefinition
	// Cell returns a string, an int64, a bool or nil.
	Cell func(obj T, now time.Time) any
}

// Wide returns the column marked as one for kubectl get -o wide.
func (c Column[T]) Wide() Column[T] {
	c.Definition.Priority = 1
	return c
}

// As returns the column with another declared type, for those whose cells are not what it says.
func (c Column[T]) As(declared string) Column[T] {
	c.Definition.Type = declared
	return c
}

// Text returns a column of strings.
func Text[T Object](name, description string, cell func(obj T) string) Column[T] {
	return column(name, "string", description, func(obj T, _ time.Time) any { return cell(obj) })
}

// Timed returns a column of strings that depend on the present time.
func Timed[T Object](name, description string, cell func(obj T, now time.Time) string) Column[T] {
	return column(name, "string", description, func(obj T, now time.Time) any { return cell(obj, now) })
}

// Number returns a column of integers.
func Number[T Object, N ~int | ~int32 | ~int64](name, description string, cell func(obj T) N) Column[T] {
	return column(name, "integer", description, func(obj T, _ time.Time) any { return int64(cell(obj)) })
}

// Flag returns a column of booleans.
func Flag[T Object](name, description string, cell func(obj T) bool) Column[T] {
	return column(name, "boolean", description, func(obj T, _ time.Time) any { return cell(obj) })
}

// NameColumn returns the usual first column.
func NameColumn[T Object]() Column[T] {
	c := Text("Name", metaDoc("name"), func(obj T) string { return obj.GetName() })
	c.Definition.Format = "name"
	return c
}

// AgeColumn returns the usual column of time since creation.
func AgeColumn[T Object]() Column[T] {
	return Timed("Age", metaDoc("creationTimestamp"), func(obj T, now time.Time) string {
		return Age(obj.GetCreationTimestamp().Time, now)
	})
}

// CreatedAtColumn returns the column of creation times, for kinds that print no age.
func CreatedAtColumn[T Object]() Column[T] {
	return Text("Created At", metaDoc("creationTimestamp"), func(obj T) string {
		return obj.GetCreationTimestamp().UTC().Format(time.RFC3339)
	}).As("date")
}

// Age returns the time since then, as in "5m3s".
func Age(then, now time.Time) string {
	if then.IsZero() {
		return "<unknown>"
	}
	return duration.HumanDuration(now.Sub(then))
}

// JoinFirstFew joins the first three items, and counts the rest.
func JoinFirstFew(items []string) string {
	const shown = 3
	if len(items) > shown {
		return fmt.Sprintf("%s + %d more...", strings.Join(items[:shown], ","), len(items)-shown)
	}
	return strings.Join(items, ",")
}

func column[T Object](name, declared, description string, cell func(T, time.Time) any) Column[T] {
	return Column[T]{metav1.TableColumnDefinition{Name: name, Type: declared, Description: description}, cell}
}

func metaDoc(field string) string { return metav1.ObjectMeta{}.SwaggerDoc()[field] }

func scaleColumns(custom bool) []Column[Object] {
	name, age := NameColumn[Object](), AgeColumn[Object]()
	desired, available := autoscalingv1.ScaleSpec{}.SwaggerDoc()["replicas"], autoscalingv1.ScaleStatus{}.SwaggerDoc()["replicas"]
	if custom {
		desired, available, age = "Number of desired replicas", "Number of actual replicas", age.As("date")
	} else {
		name.Definition.Format = ""
	}
	return []Column[Object]{
		name,
		Number("Desired", desired, func(obj Object) int32 { return obj.(*autoscalingv1.Scale).Spec.Replicas }),
		Number("Available", available, func(obj Object) int32 { return obj.(*autoscalingv1.Scale).Status.Replicas }),
		age,
	}
}

// ColumnDefinitions returns the definitions of the resource's columns.
func (r *Resource) ColumnDefinitions() []metav1.TableColumnDefinition {
	var headings []metav1.TableColumnDefinition
	for _, c := range r.columns() {
		if c.Definition.Name != "" {
			headings = append(headings, c.Definition)
		}
	}
	return headings
}

// Row returns an object's cells and conditions.
func (r *Resource) Row(obj Object, now time.Time) metav1.TableRow {
	var row metav1.TableRow
	for _, c := range r.columns() {
		row.Cells = append(row.Cells, c.Cell(obj, now))
	}
	if r.Rules.RowConditions != nil {
		row.Conditions = r.Rules.RowConditions(obj)
	}
	return row
}

// InRowOrder returns a list's entries in the order in which a table shows them.
func (r *Resource) InRowOrder(ctx context.Context, entries []*mvcc.Entry) ([]*mvcc.Entry, error) {
	if r.Rules.RowOrder == nil {
		return entries, nil
	}
	objects, err := r.Objects(ctx, entries...)
	if err != nil {
		return nil, err
	}
	decoded := map[*mvcc.Entry]Object{}
	for i, obj := range objects {
		decoded[entries[i]] = obj
	}
	return slices.SortedFunc(slices.Values(entries), func(a, b *mvcc.Entry) int { return r.Rules.RowOrder(decoded[a], decoded[b]) }), nil
}

func (r *Resource) columns() []Column[Object] {
	if r.Rules.Columns == nil {
		return []Column[Object]{NameColumn[Object](), CreatedAtColumn[Object]()}
	}
	return r.Rules.Columns
}
