package history

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Table lists writes, one a line. Its columns only ever widen, so that lines that come later fit under earlier ones.
type Table struct {
	Printer
	// Namespaces adds a column for them, and Diffs puts each write's below its line.
	Namespaces, Diffs bool

	widths []int
}

// Print lists more writes.
func (t *Table) Print(to io.Writer, writes []Write) error {
	if len(writes) == 0 {
		return nil
	}
	out, header := bufio.NewWriter(to), t.row("TIME", "REVISION", "USER", "VERB", "NAMESPACE", "OBJECT", "CHANGE")
	first := t.widths == nil
	if first {
		t.widths = make([]int, len(header))
	}
	rows := [][]string{header}
	for _, w := range writes {
		rows = append(rows, t.row(stamp(w.Time, t.Zone), strconv.FormatInt(w.Revision.Revision, 10), Printable(w.Author()),
			cmp.Or(w.Verb, "-"), cmp.Or(w.Namespace, "-"), Printable(w.Subject()), Printable(w.Summary())))
	}
	for _, row := range rows {
		for i, cell := range row {
			t.widths[i] = max(t.widths[i], utf8.RuneCountInString(cell))
		}
	}
	if first {
		t.line(out, plain, t.align(header))
	}
	for i, w := range writes {
		if !t.Diffs {
			t.line(out, plain, t.align(rows[i+1]))
			continue
		}
		before, after, err := w.Sides()
		if err != nil {
			return err
		}
		t.line(out, heading, t.align(rows[i+1]))
		t.diff(out, before, after)
	}
	return out.Flush()
}

func (t *Table) row(when, revision, user, verb, namespace, object, change string) []string {
	if t.Namespaces {
		return []string{when, revision, user, verb, namespace, object, change}
	}
	return []string{when, revision, user, verb, object, change}
}

func (t *Table) align(row []string) string {
	var line strings.Builder
	for i, cell := range row[:len(row)-1] {
		fmt.Fprintf(&line, "%-*s  ", t.widths[i], cell)
	}
	return line.String() + row[len(row)-1]
}

// Summary says in a few words what a write did.
func (w Write) Summary() string {
	switch {
	case w.Error != "":
		return strings.ToLower(string(w.Type)) + " (it cannot be read: " + w.Error + ")"
	case w.ObjectType == "event" && w.Type != Deleted:
		var event struct{ Reason, Message string }
		_ = json.Unmarshal(w.Object, &event) // the server has checked these fields
		return fmt.Sprintf("%s: %.100s", event.Reason, event.Message)
	case len(w.Fields) > 0:
		return some(w.Fields, 3)
	}
	return strings.ToLower(string(w.Type))
}

// Sides returns the Lines of the object before and after a write.
func (w Write) Sides() (before, after []string, err error) {
	previous := Revision{Revision: w.PreviousRevision, Object: w.Previous}
	if w.Type == Deleted {
		previous.Object = w.Object
	}
	if before, err = Lines(previous); err != nil {
		return nil, nil, err
	}
	after, err = Lines(w.Revision)
	return before, after, err
}
