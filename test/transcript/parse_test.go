package transcript

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
)

const separator = "----"

type script struct {
	flags []string
	steps []step
}

// A step is one request and its recorded answer.
type step struct {
	// source is the text before the answer, comments included.
	source       string
	line         int
	method, path string
	header       http.Header
	token        string
	show         []string
	masks        []*regexp.Regexp
	saves        map[string]string
	until        string
	body, answer string
}

var requestLine = regexp.MustCompile(`^(GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS) (/\S*)$`)

// parse reads a transcript. A step without an answer ends at a blank line too, so that new ones need none.
func parse(text string) (script, error) {
	var s script
	current, answering := step{}, false
	for i, line := range strings.Split(text+"\n", "\n") {
		switch match := requestLine.FindStringSubmatch(line); {
		case line == "" && current.method != "":
			s.steps, current, answering = append(s.steps, current), step{}, false
			continue
		case answering:
			current.answer += line + "\n"
			continue
		case line == separator:
			answering = true
			continue
		case current.method != "":
			if current.body != "" || !current.direct(line) {
				current.body += line + "\n"
			}
		case match != nil:
			current.line, current.method, current.path = i+1, match[1], match[2]
			current.header, current.token, current.saves = http.Header{}, "admin", map[string]string{}
		case strings.HasPrefix(line, "flags "):
			s.flags = append(s.flags, strings.Fields(line)[1:]...)
		case line != "" && !strings.HasPrefix(line, "#"):
			return s, fmt.Errorf("line %d: want a request, a comment or flags, and found %q", i+1, line)
		}
		current.source += line + "\n"
	}
	return s, nil
}

// direct reports whether a line is a directive, and obeys it.
func (s *step) direct(line string) bool {
	directive, argument, _ := strings.Cut(line, " ")
	switch directive {
	case "as":
		s.token = strings.TrimPrefix(argument, "nobody")
	case "header":
		name, value, _ := strings.Cut(argument, ":")
		s.header.Add(name, strings.TrimSpace(value))
	case "type":
		s.header.Set("Content-Type", map[string]string{
			"json": "application/json-patch+json", "merge": "application/merge-patch+json",
			"strategic": "application/strategic-merge-patch+json", "apply": "application/apply-patch+yaml",
		}[argument])
	case "table":
		s.header.Set("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1")
	case "show":
		s.show = append(s.show, strings.Fields(argument)...)
	case "mask":
		s.masks = append(s.masks, regexp.MustCompile(argument))
	case "save":
		name, path, _ := strings.Cut(argument, " ")
		s.saves[name] = path
	case "until":
		s.until = argument
	default:
		return false
	}
	return true
}
