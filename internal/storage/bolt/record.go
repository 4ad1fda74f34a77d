package bolt

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"
	"unique"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A record is:
//
//	checksum   4 bytes: CRC-32C of the revision and all that follows
//	time       8 bytes: Unix nanoseconds
//	expires    8 bytes: Unix nanoseconds, or 0
//	collection, key, user, verb, schema ID, labels, fields: each after its length as a varint
//	data       the rest; none for a delete
const recordHead = 4 + 8 + 8

func checksum(revision int64, body []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum(number(revision), table), table, body)
}

// AppendRecord encodes a record, without its revision. Backups hold records in this encoding too.
func AppendRecord(out []byte, record mvcc.Record) []byte {
	entry, start := record.Entry, len(out)
	out = append(out, 0, 0, 0, 0)
	out = binary.BigEndian.AppendUint64(out, uint64(record.Time.UnixNano()))
	out = binary.BigEndian.AppendUint64(out, uint64(entry.Expires))
	for _, text := range [...]string{
		record.Collection, entry.Key, record.User, record.Verb, entry.SchemaID, entry.Labels.Encoded(), entry.Fields.Encoded(),
	} {
		out = append(binary.AppendUvarint(out, uint64(len(text))), text...)
	}
	out = append(out, entry.Data...)
	binary.BigEndian.PutUint32(out[start:], checksum(entry.Revision, out[start+4:]))
	return out
}

// DecodeRecord copies what it returns out of data.
func DecodeRecord(revision int64, data []byte) (mvcc.Record, error) {
	if len(data) < recordHead || binary.BigEndian.Uint32(data) != checksum(revision, data[4:]) {
		return mvcc.Record{}, fmt.Errorf("the record of revision %d fails its checksum", revision)
	}
	var texts [7][]byte
	rest := data[recordHead:]
	for i := range texts {
		size, width := binary.Uvarint(rest)
		if width <= 0 || size > uint64(len(rest)-width) {
			return mvcc.Record{}, fmt.Errorf("the record of revision %d is cut short", revision)
		}
		texts[i], rest = rest[width:width+int(size)], rest[width+int(size):]
	}
	shared := func(text []byte) string { return unique.Make(string(text)).Value() }
	entry := &mvcc.Entry{Key: string(texts[1]), Revision: revision, Header: mvcc.Header{
		SchemaID: shared(texts[4]),
		Labels:   mvcc.PairsBuilder(texts[5]).Pairs(),
		Fields:   mvcc.PairsBuilder(texts[6]).Pairs(),
		Expires:  readNumber(data[12:20]),
	}}
	if len(rest) > 0 {
		entry.Data = bytes.Clone(rest)
	}
	return mvcc.Record{
		Collection: shared(texts[0]), Entry: entry, Time: time.Unix(0, readNumber(data[4:12])),
		Author: mvcc.Author{User: shared(texts[2]), Verb: shared(texts[3])},
	}, nil
}
