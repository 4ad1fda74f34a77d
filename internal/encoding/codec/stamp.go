// Package codec reads and writes API objects on the wire and in the store.
//
// Stored bytes are an object's protobuf without an envelope, or its compact
// JSON. The functions here edit and wrap them without decoding.
package codec

import (
	"bytes"
	"errors"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
)

// ErrNoMetadata reports stored bytes that are not an object with metadata.
var ErrNoMetadata = errors.New("the encoded object has no readable metadata")

// Field numbers that every API object shares.
const (
	metadataField        = 1
	resourceVersionField = 6
)

// IsJSON tells the two forms of stored bytes apart: protobuf begins with the tag of the metadata.
func IsJSON(stored []byte) bool { return len(stored) > 0 && stored[0] == '{' }

// Stamp returns a copy of stored bytes with metadata.resourceVersion set to
// revision, or to none if that is 0. The result equals what encoding the
// changed object would give, so stored bytes can be compared.
func Stamp(stored []byte, revision int64) ([]byte, error) {
	version := ""
	if revision != 0 {
		version = strconv.FormatInt(revision, 10)
	}
	if IsJSON(stored) {
		return stampJSON(stored, version)
	}
	return stampProtobuf(stored, version)
}

// Restamp is Stamp for bytes that the caller gives up. It changes them in place if their version has as many digits.
func Restamp(stored []byte, revision int64) ([]byte, error) {
	version := strconv.AppendInt(make([]byte, 0, 20), revision, 10)
	for meta, _, _ := splitProtobuf(stored); len(meta) > 0 && revision != 0; {
		number, kind, size := protowire.ConsumeField(meta)
		if size < 0 || number > resourceVersionField {
			break
		}
		if number == resourceVersionField && kind == protowire.BytesType && size == DelimitedSize(len(version)) && int(meta[1]) == len(version) {
			copy(meta[2:], version)
			return stored, nil
		}
		meta = meta[size:]
	}
	return Stamp(stored, revision)
}

// Metadata returns the part of stored bytes that is the object's metadata, in the same form.
func Metadata(stored []byte) ([]byte, error) {
	if IsJSON(stored) {
		if meta, found := jsonscan.Value(stored, "metadata"); found {
			return meta, nil
		}
		return nil, ErrNoMetadata
	}
	meta, _, err := splitProtobuf(stored)
	return meta, err
}

// EqualBesidesMetadata reports whether two objects' stored bytes differ at most in their metadata.
func EqualBesidesMetadata(a, b []byte) bool {
	beforeA, afterA := aroundMetadata(a)
	beforeB, afterB := aroundMetadata(b)
	return bytes.Equal(beforeA, beforeB) && bytes.Equal(afterA, afterB)
}

func aroundMetadata(stored []byte) (before, after []byte) {
	if _, rest, err := splitProtobuf(stored); err == nil {
		return nil, rest
	}
	for m := range jsonscan.Members(stored, 0) {
		if string(m.Key) == "metadata" {
			return stored[:m.Value], stored[m.End:]
		}
	}
	return stored, nil
}

func splitProtobuf(stored []byte) (meta, rest []byte, err error) {
	number, kind, tagSize := protowire.ConsumeTag(stored)
	if tagSize < 0 || number != metadataField || kind != protowire.BytesType {
		return nil, nil, ErrNoMetadata
	}
	meta, size := protowire.ConsumeBytes(stored[tagSize:])
	if size < 0 {
		return nil, nil, ErrNoMetadata
	}
	return meta, stored[tagSize+size:], nil
}

func stampProtobuf(stored []byte, version string) ([]byte, error) {
	meta, rest, err := splitProtobuf(stored)
	if err != nil {
		return nil, err
	}
	after, before := meta, 0
	for len(after) > 0 {
		number, _, size := protowire.ConsumeField(after)
		if size < 0 {
			return nil, ErrNoMetadata
		}
		if number > resourceVersionField {
			break
		}
		after = after[size:]
		if number < resourceVersionField {
			before += size
		}
	}
	metaSize := before + DelimitedSize(len(version)) + len(after)
	out := make([]byte, 0, DelimitedSize(metaSize)+len(rest))
	out = AppendDelimiter(out, metadataField, metaSize)
	out = append(out, meta[:before]...)
	out = append(AppendDelimiter(out, resourceVersionField, len(version)), version...)
	return append(append(out, after...), rest...), nil
}

// stampJSON relies on sorted keys, which is how maps are encoded.
func stampJSON(stored []byte, version string) ([]byte, error) {
	var meta jsonscan.Member
	for m := range jsonscan.Members(stored, 0) {
		if string(m.Key) == "metadata" {
			meta = m
			break
		}
	}
	if meta.Key == nil || stored[meta.Value] != '{' {
		return nil, ErrNoMetadata
	}
	// The members before and after the version, without the commas that join them to it.
	first, last := meta.Value+1, meta.End-1
	before, after := stored[first:first], stored[last:last]
	for m := range jsonscan.Members(stored, meta.Value) {
		if string(m.Key) < "resourceVersion" {
			before = stored[first:m.End]
		} else if string(m.Key) > "resourceVersion" {
			after = stored[m.Start:last]
			break
		}
	}
	var stamp []byte
	if version != "" {
		stamp = []byte(`"resourceVersion":"` + version + `"`)
	}
	out := slices.Grow([]byte(nil), len(stored)+len(stamp)+1)
	out = append(out, stored[:first]...)
	for _, part := range [][]byte{before, stamp, after} {
		if len(part) > 0 && len(out) > first {
			out = append(out, ',')
		}
		out = append(out, part...)
	}
	return append(out, stored[last:]...), nil
}

// HasOwners reports, without decoding, whether stored bytes have owner references.
func HasOwners(stored []byte) bool { return hasMetadata(stored, "ownerReferences", 13) }

// HasDeletionTimestamp reports, without decoding, whether stored bytes are of an object that is being deleted.
func HasDeletionTimestamp(stored []byte) bool { return hasMetadata(stored, "deletionTimestamp", 9) }

func hasMetadata(stored []byte, name string, field protowire.Number) bool {
	// A search is much faster than finding the metadata in JSON.
	if IsJSON(stored) && !bytes.Contains(stored, []byte(name)) {
		return false
	}
	meta, _ := Metadata(stored)
	if IsJSON(stored) {
		_, found := jsonscan.Value(meta, name)
		return found
	}
	for len(meta) > 0 {
		number, _, size := protowire.ConsumeField(meta)
		if size < 0 || number >= field {
			return number == field
		}
		meta = meta[size:]
	}
	return false
}
