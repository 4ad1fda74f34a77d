package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A figure is a cell of a table. In a comparison it is a cost, so that less is better. NaN stands for none.
type figure struct {
	label string
	value float64
	unit  func(float64) string
}

func (f figure) String() string {
	if math.IsNaN(f.value) {
		return missing
	}
	return f.unit(f.value)
}

func seconds(value float64) string {
	switch {
	case value >= 1:
		return rounded(value) + " s"
	case value >= 1e-3:
		return rounded(value*1e3) + " ms"
	}
	return rounded(value*1e6) + " µs"
}

func megabytes(value float64) string { return rounded(value/1e6) + " MB" }

func smallSize(value float64) string {
	if math.Abs(value) < 999.5 {
		return whole(value) + " B"
	}
	return rounded(value/1e3) + " KB"
}

func hundredths(value float64) string { return strconv.FormatFloat(value, 'f', 2, 64) }

// always is the unit of a figure that is a text.
func always(text string) func(float64) string { return func(float64) string { return text } }

// rounded gives a small number a decimal, and a large one commas.
func rounded(value float64) string {
	if math.Abs(value) < 9.95 {
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return whole(value)
}

func whole(value float64) string {
	if value < 0 {
		return "-" + whole(-value)
	}
	text := strconv.FormatFloat(value, 'f', 0, 64)
	for at := len(text) - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

const (
	missing = "–"
	times   = "×"
)

// A table's first row is its heading.
type table [][]string

var comparisonHeading = []string{"", string(reference), string(embedded), "gain", string(onEtcd), "gain"}

func comparison(figures map[side][]figure) table {
	rows := table{comparisonHeading}
	for i, own := range figures[embedded] {
		row := []string{own.label}
		for _, which := range []side{reference, embedded, onEtcd} {
			value, gain := missing, missing
			if figures[which] != nil {
				value = figures[which][i].String()
			}
			if figures[which] != nil && figures[reference] != nil && figures[which][i].value > 0 {
				gain = rounded(figures[reference][i].value/figures[which][i].value) + times
			}
			row = append(row, value)
			if which != reference {
				row = append(row, gain)
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// change compares the same figures under two conditions.
func change(first, second string, before, after []figure) table {
	rows := table{{"", first, second, "ratio"}}
	for i, f := range before {
		ratio := missing
		if f.value > 0 {
			ratio = hundredths(after[i].value / f.value)
		}
		rows = append(rows, []string{f.label, f.String(), after[i].String(), ratio})
	}
	return rows
}

// A column is the figures of one run, under its heading.
type column struct {
	heading string
	figures []figure
}

// inColumns sets runs that have the same figures side by side.
func inColumns(columns []column) table {
	rows := table{{""}}
	for _, f := range columns[0].figures {
		rows = append(rows, []string{f.label})
	}
	for _, c := range columns {
		rows[0] = append(rows[0], c.heading)
		for i, f := range c.figures {
			rows[i+1] = append(rows[i+1], f.String())
		}
	}
	return rows
}

func (t table) markdown() string {
	var text strings.Builder
	for i, row := range t {
		text.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			text.WriteString("| --- |" + strings.Repeat(" ---: |", len(row)-1) + "\n")
		}
	}
	return text.String()
}

// save replaces a part's region of the document, and draws the chart beside it anew.
func (b *bench) save(name, text string) error {
	if b.doc == "" {
		return nil
	}
	old, err := os.ReadFile(b.doc)
	if err != nil {
		return err
	}
	begin, end := "<!-- bench: "+name+" -->\n", "<!-- end -->"
	head, rest, hasBegin := strings.Cut(string(old), begin)
	_, tail, hasEnd := strings.Cut(rest, end)
	if !hasBegin || !hasEnd {
		return fmt.Errorf("%s has no region between %q and %q", b.doc, begin, end)
	}
	document := head + begin + "\n" + text + "\n" + end + tail
	if err := os.WriteFile(b.doc, []byte(document), 0o644); err != nil {
		return err
	}
	return os.WriteFile(strings.TrimSuffix(b.doc, ".md")+".svg", []byte(chart(gainsIn(document))), 0o644)
}

// A gain is a row of a comparison: how many times better keelson is on the embedded store, and on etcd.
type gain struct {
	label  string
	ratios [2]float64
}

// gainsIn reads the comparisons back from the document, which has those of earlier runs too.
func gainsIn(document string) (gains []gain) {
	for line := range strings.Lines(document) {
		cells := strings.Split(strings.Trim(line, "| \n"), " | ")
		if len(cells) != len(comparisonHeading) || !strings.HasSuffix(cells[3], times) {
			continue
		}
		g := gain{label: cells[0]}
		for i, cell := range []string{cells[3], cells[5]} {
			g.ratios[i], _ = strconv.ParseFloat(strings.NewReplacer(times, "", ",", "").Replace(cell), 64) // a missing one has no bar
		}
		gains = append(gains, g)
	}
	slices.SortStableFunc(gains, func(a, b gain) int { return int(math.Round(10 * (b.ratios[0] - a.ratios[0]))) })
	return gains
}
