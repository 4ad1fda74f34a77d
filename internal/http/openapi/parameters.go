package openapi

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/resource/openapischema"
)

// A parameter is part of a URL: of its query, or of its path.
type parameter struct {
	name, in, valueType, description string
}

func pathParameter(name, description string) parameter {
	return parameter{name, "path", "string", description}
}

func prettyParameter() parameter {
	return parameter{"pretty", "query", "string", "If 'true', then the output is pretty printed. Defaults to 'false' " +
		"unless the user-agent indicates a browser or command-line HTTP tool (curl and wget)."}
}

// queryParameters returns the fields of a generated options type that a query can hold, but for those named.
func queryParameters(release level.Release, optionsType string, without ...string) []parameter {
	text, _ := openapischema.Generated(release, optionsType)
	var options struct {
		Properties map[string]struct {
			Type, Description string
			Items             struct{ Type string }
		}
	}
	if json.Unmarshal([]byte(text), &options) != nil {
		return nil
	}
	var parameters []parameter
	for name, field := range options.Properties {
		if field.Type != "" && name != "kind" && name != "apiVersion" && !slices.Contains(without, name) {
			parameters = append(parameters, parameter{name, "query", cmp.Or(field.Items.Type, field.Type), field.Description})
		}
	}
	return parameters
}

// verbParameters are the query parameters of each verb.
type verbParameters struct {
	read, list, create, update, patch, delete, deleteCollection []parameter
}

func loadVerbParameters(release level.Release) *verbParameters {
	read := []parameter{prettyParameter()}
	with := func(options string) []parameter { return append(queryParameters(release, metaTypes+options), read...) }
	p := &verbParameters{
		read: read, list: with("ListOptions"), create: with("CreateOptions"),
		update: with("UpdateOptions"), patch: with("PatchOptions"), delete: with("DeleteOptions"),
	}
	p.deleteCollection = append(queryParameters(release, metaTypes+"ListOptions", "watch", "allowWatchBookmarks"), p.delete...)
	return p
}

func sortParameters(parameters []parameter) []parameter {
	return slices.SortedFunc(slices.Values(parameters), func(a, b parameter) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.in, b.in))
	})
}
