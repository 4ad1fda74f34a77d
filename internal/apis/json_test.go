package apis

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/testutil/sample"
)

func TestStoredBytesBecomeTheJSONOfTheirObject(t *testing.T) {
	d, declined := sample.New(1, 10, 0.5), map[string]bool{}
	for _, res := range Resources(core.Config{}, core.Deps{}) {
		if !res.Storage.Encoding.PlainProtobuf {
			continue
		}
		for range 30 {
			obj := reflect.New(res.Type).Interface().(resource.Object)
			d.Fill(obj)
			stored, err := res.Storage.Encoding.Encode(context.Background(), obj)
			if err != nil {
				t.Fatal(err)
			}
			if !transcodesAlike(t, res, stored) {
				declined[res.Kind] = true
			}
			// What recurs is remembered.
			transcodesAlike(t, res, stored)
			transcodesAlike(t, res, stored)
			stored[d.IntN(len(stored))] ^= 1 << d.IntN(8)
			transcodesAlike(t, res, stored)
		}
	}
	t.Log(declined)
	if declined["Pod"] || declined["Node"] || declined["Secret"] || declined["Deployment"] || declined["Lease"] {
		t.Errorf("these kinds must be decoded first: %v", declined)
	}
}

func TestUnmarshalFastEqualsUnmarshal(t *testing.T) {
	d, taken := sample.New(1, 10, 0.5), map[string]int{}
	for _, res := range Resources(core.Config{}, core.Deps{}) {
		if !res.Storage.Encoding.PlainProtobuf {
			continue
		}
		for range 30 {
			obj := res.Empty()
			d.Fill(obj)
			stored, err := res.Storage.Encoding.Encode(t.Context(), obj)
			if err != nil {
				t.Fatal(err)
			}
			for range 3 {
				got, want := res.Empty(), res.Empty()
				if codec.UnmarshalFast(stored, got) {
					taken[res.Kind]++
					if err := want.(codec.Message).Unmarshal(stored); err != nil || !reflect.DeepEqual(got, want) {
						t.Fatalf("a %s:\n got %#v\nwant %#v, %v", res.Kind, got, want, err)
					}
				}
				stored[d.IntN(len(stored))] ^= 1 << d.IntN(8)
			}
		}
	}
	if min(taken["Pod"], taken["Node"], taken["Secret"], taken["Deployment"], taken["Lease"]) < 15 {
		t.Errorf("too few were taken: %v", taken)
	}
}

func transcodesAlike(t *testing.T, res *resource.Resource, stored []byte) bool {
	t.Helper()
	got := codec.ProtobufToJSON(stored, res.Type)
	if got == nil {
		return false
	}
	decoded, err := res.Storage.Encoding.Decode(context.Background(), [][]byte{stored})
	if err != nil {
		t.Fatalf("a %s that cannot be decoded (%v) gives %s", res.Kind, err, got)
	}
	if want, err := json.Marshal(decoded[0]); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("a %s:\n got %s\nwant %s, %v", res.Kind, got, want, err)
	}
	return true
}
