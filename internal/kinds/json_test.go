package kinds

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"testing"

	"github.com/keelson/keelson/internal/apilevel"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/sample"
)

func TestStoredBytesBecomeTheJSONOfTheirObject(t *testing.T) {
	d, declined := sample.New(1, 10, 0.5), map[string]bool{}
	for _, row := range Resources(Config{}) {
		if !row.Storage.Encoding.Bare {
			continue
		}
		for range 30 {
			obj := reflect.New(row.Type).Interface().(registry.Object)
			d.Fill(obj)
			stored, err := row.Storage.Encoding.Encode(context.Background(), obj)
			if err != nil {
				t.Fatal(err)
			}
			if !transcodesAlike(t, row, stored) {
				declined[row.Kind] = true
			}
			stored[d.IntN(len(stored))] ^= 1 << d.IntN(8)
			transcodesAlike(t, row, stored)
		}
	}
	if t.Log(declined); declined["Pod"] || declined["Node"] || declined["Secret"] || declined["Deployment"] || declined["Lease"] {
		t.Errorf("these kinds must be decoded first: %v", declined)
	}
}

func transcodesAlike(t *testing.T, row *registry.Resource, stored []byte) bool {
	t.Helper()
	got := apilevel.ProtobufToJSON(stored, row.Type)
	if got == nil {
		return false
	}
	decoded, err := row.Storage.Encoding.Decode(context.Background(), [][]byte{stored})
	if err != nil {
		t.Fatalf("a %s that cannot be decoded (%v) gives %s", row.Kind, err, got)
	}
	if want, err := json.Marshal(decoded[0]); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("a %s:\n got %s\nwant %s, %v", row.Kind, got, want, err)
	}
	return true
}
