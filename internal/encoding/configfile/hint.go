package configfile

import (
	"fmt"
	"strings"
)

// Hint names, as an addition to a message, what copying and editors put into a file and what a YAML parser
// describes poorly. It is empty if the text has none of it. The text begins at the given line.
func Hint(text []byte, line int) string {
	isJSON := strings.HasPrefix(strings.TrimSpace(string(text)), "{")
	for content := range strings.Lines(string(text)) {
		// An indented line of YAML may be in a script or a Makefile, where tabs and slashes belong.
		unindented := strings.TrimLeft(content, " ")
		var found string
		switch {
		case strings.HasPrefix(content, "```"):
			found = "is a Markdown fence: remove it"
		case strings.HasPrefix(content, "//"), isJSON && strings.HasPrefix(strings.TrimSpace(content), "//"):
			found = "is a // comment, which neither JSON nor YAML has: remove it"
		case strings.HasPrefix(content, "\t") && !isJSON:
			found = "is indented with a tab: use spaces"
		case strings.HasPrefix(unindented, "\u00a0"), strings.Contains(content, ":\u00a0"), strings.HasPrefix(unindented, "-\u00a0"):
			found = "has a no-break space: use a plain one"
		}
		if found != "" {
			return fmt.Sprintf(" (line %d %s)", line, found)
		}
		line++
	}
	return ""
}
