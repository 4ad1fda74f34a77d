package rest

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/resource"
)

// The audit gets what the client sent and was shown, as JSON whichever format it asked for.
// What cannot be rendered is left out, and fails again in the response.

func (x *exchange) notePatch(patch []byte) {
	seen := x.r.Exchanged
	if seen == nil || !seen.WantsRequest {
		return
	}
	// The YAML parser refuses or changes some valid JSON.
	if json.Valid(patch) {
		seen.Request = patch
		return
	}
	seen.Request, _, _ = codec.YAMLToJSON(patch)
}

// inJSON returns the exchange as if the client had asked for the same view in compact JSON.
func (x *exchange) inJSON() *exchange {
	copied := *x
	copied.as = Representation{Format: codec.JSON, View: x.as.View}
	return &copied
}

func (x *exchange) noteResult(result resource.Result) {
	seen := x.r.Exchanged
	if seen == nil || !seen.WantsResponse {
		return
	}
	if result.Object != nil {
		result.Object = result.Object.DeepCopyObject() // rendering changes it
	}
	appendOne, err := x.inJSON().objectAppender()
	if err != nil {
		return
	}
	if data, err := appendOne(nil, result); err == nil {
		seen.Response = data
	}
}

func (x *exchange) noteList(listing registry.Listing) {
	seen := x.r.Exchanged
	if seen == nil || !seen.WantsResponse {
		return
	}
	frame, eachItem, err := x.inJSON().textList(listing)
	if err != nil {
		return
	}
	var items [][]byte
	err = eachItem(func(item []byte) error {
		items = append(items, item)
		return nil
	})
	if err != nil {
		return
	}
	seen.Response = frame
	mark := []byte(`"` + placeholder + `"`)
	if len(items) > 0 {
		at := bytes.LastIndex(frame, mark)
		seen.Response = slices.Concat(frame[:at], bytes.Join(items, []byte(",")), frame[at+len(mark):])
	}
}
