package bolt

import (
	"encoding/binary"
	"testing"

	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/packed"
)

// The checksum keeps a fuzzer from the decoder, so this gives any bytes the right one.
func FuzzRecordBehindItsChecksum(f *testing.F) {
	whole := AppendRecord(nil, mvcc.Record{Collection: "pods", Entry: &mvcc.Entry{Key: "a/b", Revision: 7, Body: packed.Plain([]byte("data"))}})[4:]
	for size := range len(whole) + 1 {
		f.Add(whole[:size])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		first, err := DecodeRecord(7, append(binary.BigEndian.AppendUint32(nil, checksum(number(7), body)), body...))
		if err != nil {
			return
		}
		second, err := DecodeRecord(7, AppendRecord(nil, first))
		if err != nil || second.Collection != first.Collection || second.Author != first.Author || second.Entry.Key != first.Entry.Key ||
			second.Entry.Header != first.Entry.Header || string(second.Entry.Data()) != string(first.Entry.Data()) {
			t.Errorf("%+v came back as %+v (%v)", first, second, err)
		}
	})
}
