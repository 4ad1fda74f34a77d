package rest

import (
	"bytes"

	"github.com/keelson/keelson/internal/codec"
	"github.com/keelson/keelson/internal/registry"
)

// The audit gets the objects themselves, as JSON, whichever format or view the client asked for.
// What cannot be rendered is left out, and fails again in the answer.

func (x *exchange) notePatch(patch []byte) {
	if seen := x.r.Exchanged; seen != nil && seen.WantsRequest {
		seen.Request, _, _ = codec.YAMLToJSON(patch)
	}
}

func (x *exchange) noteResult(result registry.Result) {
	if seen := x.r.Exchanged; seen != nil && seen.WantsResponse {
		if result.Object != nil {
			result.Object = result.Object.DeepCopyObject()
		}
		d := x.renderer(false, x.req.Resource.Body)
		if item, err := d.result(result); err == nil {
			seen.Response = d.appendObject(nil, item)
		}
	}
}

func (x *exchange) noteList(listing registry.Listing) {
	seen, row := x.r.Exchanged, x.req.Resource
	if seen == nil || !seen.WantsResponse {
		return
	}
	d := x.renderer(false, row.Body)
	var items [][]byte
	if d.each(listing.Entries, func(item []byte) error { items = append(items, item); return nil }) == nil {
		frame := listFrame(row.GroupVersion.WithKind(row.ListKind), listing, d)
		seen.Response = bytes.Replace(frame, []byte(`"`+placeholder+`"`), bytes.Join(items, []byte(",")), 1)
	}
}
