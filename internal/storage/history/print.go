package history

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/pmezard/go-difflib/difflib"
	yaml "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/json"
)

// A Printer lists revisions for people.
type Printer struct {
	Colour bool
	Zone   *time.Location
	// Last, if above 0, is how many of the newest revisions to list.
	Last int
}

// The terminal's codes for styles.
const (
	plain   = ""
	heading = "1;33"
	removed = "31"
	added   = "32"
	place   = "36"
)

const contextLines = 3

// Print lists each revision, the oldest first, with a diff from the one before.
func (p Printer) Print(to io.Writer, h *History) error {
	out, first := bufio.NewWriter(to), 0
	if p.Last > 0 {
		first = max(0, len(h.Revisions)-p.Last)
	}
	var before []string
	for i := max(0, first-1); i < len(h.Revisions); i++ {
		r := h.Revisions[i]
		after, err := Lines(r)
		if err != nil {
			return err
		}
		if i > first {
			p.line(out, plain, "")
		}
		if i >= first {
			p.revision(out, r, before, after)
		}
		if r.Error == "" || r.Type == Deleted {
			before = after
		}
	}
	return out.Flush()
}

// YAML converts JSON to what kubectl would print. Its converter reads JSON as YAML, and so fails on some control characters.
func YAML(data []byte) ([]byte, error) {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return nil, err
	}
	return yaml.Marshal(value)
}

// Lines returns the YAML of what a revision left, without the resourceVersion, which its heading has.
func Lines(r Revision) ([]string, error) {
	if r.Type == Deleted || r.Object == nil {
		return nil, nil
	}
	text, err := YAML(r.Object)
	if err != nil {
		return nil, fmt.Errorf("cannot read revision %d: %w", r.Revision, err)
	}
	version := fmt.Sprintf(`  resourceVersion: "%d"`, r.Revision)
	lines := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return line == version }), nil
}

func (p Printer) title(r Revision) string {
	title := fmt.Sprintf("revision %d  %s", r.Revision, strings.ToLower(string(r.Type)))
	if r.Type != Existing {
		title += fmt.Sprintf("  %s  %s by %s", stamp(r.Time, p.Zone), cmp.Or(r.Verb, "written"), Printable(r.Author()))
	}
	return title
}

func (p Printer) revision(out *bufio.Writer, r Revision, before, after []string) {
	p.line(out, heading, p.title(r))
	switch {
	case r.Error != "":
		p.line(out, plain, "(it cannot be read: "+Printable(r.Error)+")")
	case r.Type == Existing:
		p.lines(out, plain, " ", after)
	case slices.Equal(before, after):
		p.line(out, plain, "(no change in the fields shown)")
	default:
		p.diff(out, before, after)
	}
}

// Author names who made the write, as far as that is known.
func (r Revision) Author() string {
	switch {
	case r.User != "":
		return r.User
	case r.Verb != "":
		return "the server"
	}
	return "an unknown user"
}

// Printable keeps a name from sending commands to the terminal. YAML does so for objects.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// Diff returns the difference between two results of Lines, without colour.
func Diff(before, after []string) string {
	var text strings.Builder
	out := bufio.NewWriterSize(&text, 256)
	Printer{}.diff(out, before, after)
	_ = out.Flush() // a Builder takes all
	return text.String()
}

func (p Printer) diff(out *bufio.Writer, before, after []string) {
	for _, hunk := range difflib.NewMatcher(before, after).GetGroupedOpCodes(contextLines) {
		if len(before) > 0 && len(after) > 0 {
			change := hunk[slices.IndexFunc(hunk, func(step difflib.OpCode) bool { return step.Tag != 'e' })]
			lines := after[:min(change.J1+1, len(after))]
			if change.Tag == 'd' {
				lines = before[:change.I1+1]
			}
			p.line(out, place, strings.TrimSpace("@@ "+parentsOf(lines)))
		}
		for _, step := range hunk {
			if step.Tag == 'e' {
				p.lines(out, plain, " ", before[step.I1:step.I2])
				continue
			}
			p.lines(out, removed, "-", before[step.I1:step.I2])
			p.lines(out, added, "+", after[step.J1:step.J2])
		}
	}
}

// parentsOf returns the keys that enclose the last of some lines of YAML, as in "spec.template.spec.containers".
func parentsOf(lines []string) string {
	var keys []string
	depth := -1
	for _, line := range slices.Backward(lines) {
		content := strings.TrimLeft(line, " -")
		indent := len(line) - len(content)
		if content == "" || depth >= 0 && indent >= depth {
			continue
		}
		if key, _, found := strings.Cut(content, ":"); found && depth >= 0 {
			keys = append(keys, key)
		}
		depth = indent
	}
	slices.Reverse(keys)
	return strings.Join(keys, ".")
}

func (p Printer) lines(out *bufio.Writer, style, prefix string, lines []string) {
	for _, line := range lines {
		p.line(out, style, prefix+line)
	}
}

func (p Printer) line(out *bufio.Writer, style, text string) {
	if p.Colour && style != plain {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	_, _ = out.WriteString(text + "\n") // Flush reports it
}

const replicaCaveat = "The store is etcd, so this is only what this replica saw since it started. " +
	"It does not know the user and verb of other servers' writes."

// Caveats says what a history cannot show.
func (h *History) Caveats(zone *time.Location) []string {
	var caveats []string
	if h.Replica {
		caveats = append(caveats, replicaCaveat)
	}
	if h.Since.Revision > 0 && (len(h.Revisions) == 0 || h.Revisions[0].Type == Existing) {
		caveats = append(caveats, fmt.Sprintf(
			"Older revisions are gone: the history begins at %s. The server keeps %s or %s of it (--history-age, --history-size).",
			stamp(h.Since.Time, zone), h.Retention.Age.Duration, resource.NewQuantity(int64(h.Retention.Bytes), resource.BinarySI)))
	}
	return caveats
}
