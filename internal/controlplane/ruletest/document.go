package ruletest

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"
)

// A document is an object as decoded JSON.
type document = map[string]any

func (cl *cluster) parse(text string) document {
	for name, uid := range cl.uids {
		text = strings.ReplaceAll(text, "UID("+name+")", uid)
	}
	for _, match := range regexp.MustCompile(`REPEAT\((.*?),(\d+)\)`).FindAllStringSubmatch(text, -1) {
		count, err := strconv.Atoi(match[2])
		cl.must(err)
		text = strings.Replace(text, match[0], strings.Repeat(match[1], count), 1)
	}
	var parsed document
	cl.must(yaml.Unmarshal([]byte(text), &parsed))
	return parsed
}

// patch changes the part of an object that is at a dotted path.
func (cl *cluster) patch(object document, at, text string) document {
	patch := cl.parse(text)
	for _, key := range slices.Backward(splitPath(at)) {
		patch = document{key: patch}
	}
	return cl.merge(object, patch).(document)
}

func (cl *cluster) merge(target, patch any) any {
	members, isObject := patch.(document)
	if !isObject {
		return patch
	}
	if list, isList := target.([]any); isList {
		for key, value := range members {
			i, err := strconv.Atoi(key)
			cl.must(err)
			list[i] = cl.merge(list[i], value)
		}
		return list
	}
	merged, isObject := target.(document)
	if !isObject {
		merged = document{}
	}
	for key, value := range members {
		if value == nil {
			delete(merged, key)
		} else {
			merged[key] = cl.merge(merged[key], value)
		}
	}
	return merged
}

// lookup returns the value at a dotted path, or nil.
func lookup(value any, path string) any {
	for _, key := range splitPath(path) {
		switch parent := value.(type) {
		case document:
			value = parent[key]
		case []any:
			i, err := strconv.Atoi(key)
			if err != nil || i >= len(parent) {
				return nil
			}
			value = parent[i]
		default:
			return nil
		}
	}
	return value
}

func splitPath(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '.' })
}
