package level

import (
	"strconv"
	"strings"
)

// A Table is generated data that differs by release. It is read in place, so it costs nothing until it is asked.
//
// Each line is a name, a space, a release's minor number, a tab and a value, and the lines are sorted.
// A value holds until the next line with its name. An empty one says that the name is gone.
type Table string

// Find returns a name's value in a release.
func (t Table) Find(name string, release Release) (value string, found bool) {
	for ; release >= Default; release-- {
		if value, found := t.line(name + " " + strconv.Itoa(int(release))); found {
			return value, value != ""
		}
	}
	return "", false
}

func (t Table) line(key string) (string, bool) {
	for lines := string(t); lines != ""; {
		start := strings.LastIndexByte(lines[:len(lines)/2], '\n') + 1
		line, after, _ := strings.Cut(lines[start:], "\n")
		name, value, _ := strings.Cut(line, "\t")
		switch {
		case name == key:
			return value, true
		case name < key:
			lines = after
		default:
			lines = lines[:start]
		}
	}
	return "", false
}
