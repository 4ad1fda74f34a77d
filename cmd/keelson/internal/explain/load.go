package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/keelson/keelson/internal/http/why"
	"github.com/keelson/keelson/internal/observability/load"
)

const countsHeader = "REQUESTS\tERRORS\tBUSY\tQUEUED\tSENT\tWATCHES"

func countCells(c load.Counts) []string {
	return []string{number(c.Requests), describeErrors(c), elapsed(c.Busy), elapsed(c.Queued), byteSize(c.Bytes), number(c.Watches)}
}

func describeErrors(c load.Counts) string {
	var kinds []string
	add := func(count int64, kind string) {
		if count > 0 {
			kinds = append(kinds, number(count)+" "+kind)
		}
	}
	add(c.Refused, "refused")
	add(c.Conflicts, "in conflict")
	add(c.Throttled, "throttled")
	add(c.Failed, "failed")
	add(c.Errors-c.Refused-c.Conflicts-c.Throttled-c.Failed, "other")
	return cmp.Or(strings.Join(kinds, ", "), "0")
}

// Top prints the load, with at most limit rows in a table if that is above 0.
func (p *Page) Top(top *why.Top, limit int) {
	var total load.Counts
	var byRequest, byUser [][]string
	users := load.Table{}
	for _, row := range top.Requests {
		total.Add(row.Counts)
		users.At(load.Key{User: row.User}).Add(row.Counts)
		resource := row.Resource
		if row.Group != "" {
			resource += "." + row.Group
		}
		if row.Subresource != "" {
			resource += "/" + row.Subresource
		}
		byRequest = append(byRequest, append([]string{row.User, row.Verb, resource}, countCells(row.Counts)...))
	}
	for _, row := range users.Rows() {
		byUser = append(byUser, append([]string{row.User}, countCells(row.Counts)...))
	}
	p.linef("The last %.0fs: %d requests (%.1f a second), %d with errors. Open watches: %d.",
		top.Seconds, total.Requests, float64(total.Requests)/max(top.Seconds, 1), total.Errors, total.Watches)
	p.table("USER\t"+countsHeader, byUser, limit)
	p.table("USER\tVERB\tRESOURCE\t"+countsHeader, byRequest, limit)

	p.gap()
	if len(top.Rewritten) == 0 {
		p.linef("No object is being fought over, or rewritten in a loop.")
	}
	for _, o := range top.Rewritten {
		what := "Loop"
		if o.Fight {
			what = "Fight"
		}
		var writers []string
		for _, w := range o.Writers {
			name := cmp.Or(w.User, "an unknown user")
			if w.Manager != "" {
				name += fmt.Sprintf(" (%s)", w.Manager)
			}
			writers = append(writers, name)
		}
		p.linef("%s: %s, %d writes", what, objectName(o.Resource, o.Namespace, o.Name), o.Writes)
		p.linef("  by      %s", strings.Join(writers, ", "))
		p.linef("  fields  %s", cmp.Or(strings.Join(o.Fields, ", "), "none but managedFields"))
	}
	if top.MoreRewritten > 0 {
		p.linef("and %d more objects", top.MoreRewritten)
	}
	p.notes(top.Notes)
}

// Usage prints what the store holds, with at most limit rows in a table if that is above 0.
func (p *Page) Usage(u *why.Usage, limit int) {
	where := "The server"
	if u.Namespace != "" {
		where = fmt.Sprintf("The namespace %q", u.Namespace)
	}
	p.linef("%s holds %d objects in %s, and %d revisions of history in %s.",
		where, u.Total.Objects, byteSize(u.Total.Bytes), u.Total.Revisions, byteSize(u.Total.HistoryBytes))
	if store := u.Store; store != nil {
		file := "There is no data file."
		switch {
		case store.Etcd && store.FileBytes == 0:
			file = "etcd does not tell its size."
		case store.Etcd:
			file = fmt.Sprintf("etcd's database has %s.", byteSize(store.FileBytes))
		case store.FileBytes > 0:
			file = fmt.Sprintf("The data file has %s.", byteSize(store.FileBytes))
		}
		p.linef("%s The history keeps at most %s or %s.", file, store.HistoryAge, byteSize(store.HistoryLimitBytes))
	}
	rowsOf := func(sizes []why.NamedSize) (rows [][]string) {
		for _, s := range sizes {
			rows = append(rows, []string{cmp.Or(s.Name, "(cluster)"), number(s.Objects), byteSize(s.Bytes), number(s.Revisions), byteSize(s.HistoryBytes)})
		}
		return rows
	}
	const header = "\tOBJECTS\tSIZE\tREVISIONS\tHISTORY"
	p.table("RESOURCE"+header, rowsOf(u.Resources), limit)
	if u.Namespace == "" {
		p.table("NAMESPACE"+header, rowsOf(u.Namespaces), limit)
	}
	var largest [][]string
	for _, o := range u.Largest {
		largest = append(largest, []string{objectName(o.Resource, o.Namespace, o.Name), byteSize(o.Bytes)})
	}
	p.table("LARGEST OBJECTS\tSIZE", largest, 0)
	p.notes(u.Notes)
}
