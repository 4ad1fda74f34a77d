package transcript

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A masker writes answers without what may differ between two correct servers.
// It numbers what it hides, so that equal values stay equal.
type masker struct {
	numbers map[string]map[string]int
}

var (
	uids     = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	versions = regexp.MustCompile(`(resourceVersion\\*"?: ?\\*")(\d+)`)
	volumes  = regexp.MustCompile(`kube-api-access-\w{5}`)
	// Transcripts write their own times before 2020, and their own addresses in 127.77.0.0/24.
	times     = regexp.MustCompile(`20[2-9]\d-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z`)
	addresses = regexp.MustCompile(`127\.77\.[1-9]\d*\.\d+`)
	ages      = regexp.MustCompile(`^(\d+[smhdy])+$`)
)

func (m *masker) describe(s step, response *http.Response, body []byte, documents []any) string {
	lines := []string{strconv.Itoa(response.StatusCode)}
	if media := response.Header.Get("Content-Type"); media != "application/json" {
		lines = append(lines, "Content-Type: "+media)
	}
	for _, name := range []string{"Retry-After", "Warning"} {
		for _, value := range slices.Sorted(slices.Values(response.Header[name])) {
			lines = append(lines, name+": "+value)
		}
	}
	if documents == nil && len(body) > 0 && !slices.Contains(s.show, "nothing") {
		for line := range strings.Lines(strings.ToValidUTF8(string(body), "?")) {
			lines = append(lines, "| "+strings.TrimSuffix(line, "\n"))
		}
	}
	for _, document := range documents {
		lines = append(lines, describeDocument(document, s.show, response.StatusCode < http.StatusBadRequest)...)
	}
	return m.mask(strings.Join(lines, "\n")+"\n", s.masks)
}

func (m *masker) mask(text string, more []*regexp.Regexp) string {
	text = times.ReplaceAllString(text, "<time>")
	text = volumes.ReplaceAllString(text, "kube-api-access-<random>")
	text = uids.ReplaceAllStringFunc(text, func(uid string) string { return m.number("uid", uid) })
	text = addresses.ReplaceAllStringFunc(text, func(ip string) string { return m.number("ip", ip) })
	text = versions.ReplaceAllStringFunc(text, func(match string) string {
		parts := versions.FindStringSubmatch(match)
		return parts[1] + m.number("rv", parts[2])
	})
	for _, pattern := range more {
		text = pattern.ReplaceAllString(text, "<masked>")
	}
	return text
}

func (m *masker) number(kind, value string) string {
	if m.numbers == nil {
		m.numbers = map[string]map[string]int{"uid": {}, "ip": {}, "rv": {}}
	}
	if m.numbers[kind][value] == 0 {
		m.numbers[kind][value] = len(m.numbers[kind]) + 1
	}
	return fmt.Sprintf("<%s-%d>", kind, m.numbers[kind][value])
}

// parseDocuments returns the JSON objects in a body, of which a watch has many, or nil if it is not JSON.
func parseDocuments(body []byte) (documents []any) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	for decoder.More() {
		var document map[string]any
		if decoder.Decode(&document) != nil {
			return nil
		}
		documents = append(documents, document)
	}
	return documents
}

func describeDocument(document any, show []string, succeeded bool) (lines []string) {
	if causes, _ := pick(document, []string{"details", "causes"}).([]any); pick(document, []string{"reason"}) == "Invalid" && causes != nil {
		// The message repeats the causes, whose order may follow a map's.
		for _, cause := range causes {
			c := cause.(map[string]any)
			lines = append(lines, fmt.Sprint(c["reason"], " ", c["field"], ": ", strings.ReplaceAll(fmt.Sprint(c["message"]), "\n", `\n`)))
		}
		slices.Sort(lines)
		return lines
	}
	keepOwners := slices.ContainsFunc(show, func(path string) bool { return strings.Contains(path, "managedFields") })
	steady(document, "", keepOwners)
	if !succeeded || show == nil {
		fields := document.(map[string]any)
		if !succeeded {
			maps.DeleteFunc(fields, func(key string, _ any) bool { return key != "reason" && key != "message" && key != "details" })
		}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			lines = appendValue(lines, "", key, fields[key])
		}
		return lines
	}
	for _, path := range show {
		if path != "nothing" {
			lines = appendValue(lines, "", path, pick(document, strings.Split(path, ".")))
		}
	}
	return lines
}

// steady removes from a value what follows from the clock, or from the writes of others.
func steady(value any, key string, keepOwners bool) {
	switch value := value.(type) {
	case map[string]any:
		if !keepOwners {
			delete(value, "managedFields")
		}
		if key == "columnDefinitions" {
			delete(value, "description")
		}
		if token, _ := value["continue"].(string); token != "" {
			value["continue"] = "<token>"
		}
		_, isList := value["items"]
		meta, _ := value["metadata"].(map[string]any)
		if isList || value["rows"] != nil {
			delete(meta, "resourceVersion")
		}
		if value["type"] == "BOOKMARK" {
			delete(pick(value, []string{"object", "metadata"}).(map[string]any), "resourceVersion")
		}
		for key, child := range value {
			steady(child, key, keepOwners)
		}
	case []any:
		for i, child := range value {
			if text, _ := child.(string); key == "cells" && ages.MatchString(text) {
				value[i] = "<age>"
			}
			steady(child, key, keepOwners)
		}
		if key == "managedFields" {
			slices.SortFunc(value, func(a, b any) int {
				return strings.Compare(times.ReplaceAllString(compact(a), ""), times.ReplaceAllString(compact(b), ""))
			})
		}
	}
}

// pick follows a path of keys and indexes. A key that meets a list is looked up in each element.
func pick(value any, path []string) any {
	if len(path) == 0 {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		return pick(value[path[0]], path[1:])
	case []any:
		if i, err := strconv.Atoi(path[0]); err == nil && i < len(value) {
			return pick(value[i], path[1:])
		}
		picked := make([]any, len(value))
		for i, element := range value {
			picked[i] = pick(element, path)
		}
		return picked
	}
	return nil
}

// appendValue writes a value on one line if it is short, and otherwise a line or more for each of its parts.
func appendValue(lines []string, indent, key string, value any) []string {
	const widest = 120
	if text := addresses.ReplaceAllString(compact(value), ""); len(times.ReplaceAllString(versions.ReplaceAllString(text, ""), "")) > widest {
		switch value := value.(type) {
		case map[string]any:
			lines = append(lines, indent+key+":")
			for _, name := range slices.Sorted(maps.Keys(value)) {
				lines = appendValue(lines, indent+"  ", name, value[name])
			}
			return lines
		case []any:
			lines = append(lines, indent+key+":")
			for i, element := range value {
				lines = appendValue(lines, indent+"  ", strconv.Itoa(i), element)
			}
			return lines
		}
	}
	return append(lines, indent+key+": "+compact(value))
}

func compact(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it came from JSON
	return strings.TrimSpace(text.String())
}
