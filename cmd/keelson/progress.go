package main

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/term"
)

// A meter shows the progress of a long task: in place on a terminal, and otherwise as a line now and then.
type meter struct {
	out      io.Writer
	terminal bool
	shown    time.Time
	// open says that the cursor is at the end of a line that is still to be redrawn.
	open bool
}

func newMeter(out io.Writer) *meter {
	return &meter{out: out, terminal: isTerminal(out), shown: time.Now()}
}

func isTerminal(out io.Writer) bool {
	file, isFile := out.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// show is a mvcc.Progress.
func (m *meter) show(step string, done, total int) {
	pause := 5 * time.Second
	if m.terminal {
		pause = 100 * time.Millisecond
	}
	if done < total && time.Since(m.shown) < pause {
		return
	}
	m.shown = time.Now()
	if m.open {
		fmt.Fprint(m.out, "\r")
	}
	fmt.Fprintf(m.out, "%s: %d of %d", step, done, total)
	m.open = m.terminal && done < total
	if !m.open {
		fmt.Fprintln(m.out)
	}
}

// end leaves the cursor on a line of its own, for an error.
func (m *meter) end() {
	if m.open {
		fmt.Fprintln(m.out)
	}
}

// reportKeys says which encryption keys a server will need.
func reportKeys(out io.Writer, encrypted map[string]int) {
	for _, key := range slices.Sorted(maps.Keys(encrypted)) {
		fmt.Fprintf(out, "Encrypted with %s, which a server needs in its --encryption-provider-config: %d.\n", key, encrypted[key])
	}
}
