package explain

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
)

// Printable escapes what a terminal would not show as text.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// PrintJSON writes a report. The encoder leaves some characters that terminals obey, so they are escaped too.
func PrintJSON[T any](to io.Writer, report T) error {
	data, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	var out strings.Builder
	for _, r := range string(data) + "\n" {
		if r == '\n' || unicode.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	_, err = io.WriteString(to, out.String())
	return err
}

// A Page is text for a terminal. All that is put on it stays text.
type Page struct{ text strings.Builder }

func (p *Page) String() string { return p.text.String() }

func (p *Page) linef(format string, args ...any) {
	p.text.WriteString(Printable(fmt.Sprintf(format, args...)) + "\n")
}

// gap ends a paragraph, if there is one.
func (p *Page) gap() {
	if p.text.Len() > 0 {
		p.text.WriteByte('\n')
	}
}

func (p *Page) notes(notes []string) {
	if len(notes) > 0 {
		p.gap()
	}
	for _, note := range notes {
		p.linef("%s", note)
	}
}

// table writes a paragraph of aligned rows, the first most of them if that is above 0. The header's cells are apart by tabs.
func (p *Page) table(header string, rows [][]string, most int) {
	if len(rows) == 0 {
		return
	}
	p.gap()
	shown := rows
	if most > 0 {
		shown = rows[:min(len(rows), most)]
	}
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, header)
	for _, row := range shown {
		for i := range row {
			row[i] = Printable(row[i])
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // a Builder takes all
	for line := range strings.Lines(aligned.String()) {
		p.text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	if more := len(rows) - len(shown); more > 0 {
		p.linef("and %d more (--limit=0 shows all)", more)
	}
}

func number(n int64) string { return strconv.FormatInt(n, 10) }

func byteSize(bytes int64) string {
	if bytes < 1024 {
		return number(bytes) + " B"
	}
	size, unit := float64(bytes)/1024, 0
	for ; size >= 1024; unit++ {
		size /= 1024
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}

func elapsed(d time.Duration) string {
	switch {
	case d == 0:
		return "0"
	case d < time.Second:
		return fmt.Sprintf("%.2fms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2fs", d.Seconds())
}

// objectName returns a name such as "deployments.apps/web -n shop", which kubectl takes.
func objectName(resource, namespace, name string) string {
	text := shellWord(resource + "/" + name)
	if namespace != "" {
		text += " -n " + shellWord(namespace)
	}
	return text
}

// shellWord quotes text if a shell would read more into it, since people paste what is printed.
func shellWord(text string) string {
	if plain, _ := regexp.MatchString(`^[\w./:@-]+$`, text); plain { // the pattern is valid
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
