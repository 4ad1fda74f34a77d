package bolt

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/keelson/keelson/internal/storage/mvcc"
	"github.com/keelson/keelson/internal/storage/packed"
)

// A record is:
//
//	checksum   4 bytes: CRC-32C of the revision and all that follows
//	time       8 bytes: Unix nanoseconds
//	expires    8 bytes: Unix nanoseconds, or 0
//	base       only if the record is packed: the byte 0, and the ID of its base as a varint
//	collection, key, user, verb, schema ID, labels, fields: each after its length as a varint
//	data       the rest: the object, or what package packed stores of it; none for a delete
//
// No collection's name is empty, so the byte after expires tells the two kinds apart.
const recordHead, recordTexts = 4 + 8 + 8, 7

// checksum covers a key, as number gives it, and a value.
func checksum(key, body []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	return crc32.Update(crc32.Checksum(key, table), table, body)
}

// AppendRecord encodes a record plain, without its revision. That is how backups hold records.
func AppendRecord(out []byte, record mvcc.Record) []byte { return appendRecord(out, record, 0) }

// appendRecord encodes a record packed, unless baseID is 0.
func appendRecord(out []byte, record mvcc.Record, baseID int64) []byte {
	entry, start := record.Entry, len(out)
	out = append(out, 0, 0, 0, 0)
	out = binary.BigEndian.AppendUint64(out, uint64(record.Time.UnixNano()))
	out = binary.BigEndian.AppendUint64(out, uint64(entry.Expires))
	if baseID != 0 {
		out = binary.AppendUvarint(append(out, 0), uint64(baseID))
	}
	for _, text := range [...]string{
		record.Collection, entry.Key, record.User, record.Verb, entry.SchemaID, entry.Labels.Encoded(), entry.Fields.Encoded(),
	} {
		out = append(binary.AppendUvarint(out, uint64(len(text))), text...)
	}
	if baseID != 0 {
		out = append(out, entry.Body.Stored()...)
	} else {
		out = entry.AppendData(out)
	}
	binary.BigEndian.PutUint32(out[start:], checksum(number(entry.Revision), out[start+4:]))
	return out
}

// cutBaseID returns the ID of an encoded record's base, or 0, and what follows that.
func cutBaseID(data []byte) (id int64, rest []byte) {
	rest = data[min(recordHead, len(data)):]
	if len(rest) == 0 || rest[0] != 0 {
		return 0, rest
	}
	unsigned, width := binary.Uvarint(rest[1:])
	if width <= 0 || unsigned == 0 {
		return 0, nil
	}
	return int64(unsigned), rest[1+width:]
}

// DecodeRecord decodes a plain record. It copies what it returns out of data.
func DecodeRecord(revision int64, data []byte) (mvcc.Record, error) {
	return newRecordDecoder(nil).decode(number(revision), data)
}

// A recordDecoder gives the records that it decodes the same strings for the same text.
type recordDecoder struct {
	bases map[int64]storedBase
	texts map[string]string
	pairs map[string]mvcc.Pairs
	// last has the texts of the record before, which the next mostly repeats.
	last [recordTexts]string
}

func newRecordDecoder(bases map[int64]storedBase) *recordDecoder {
	return &recordDecoder{bases: bases, texts: map[string]string{}, pairs: map[string]mvcc.Pairs{}}
}

func (d *recordDecoder) decode(key, data []byte) (mvcc.Record, error) {
	revision := readNumber(key)
	if len(data) < recordHead || binary.BigEndian.Uint32(data) != checksum(key, data[4:]) {
		return mvcc.Record{}, fmt.Errorf("the record of revision %d fails its checksum", revision)
	}
	baseID, rest := cutBaseID(data)
	var texts [recordTexts][]byte
	for i := range texts {
		size, width := binary.Uvarint(rest)
		if width <= 0 || size > uint64(len(rest)-width) {
			return mvcc.Record{}, fmt.Errorf("the record of revision %d is cut short", revision)
		}
		texts[i], rest = rest[width:width+int(size)], rest[width+int(size):]
	}
	text := func(i int) string {
		if d.last[i] != string(texts[i]) {
			d.last[i] = d.text(texts[i])
		}
		return d.last[i]
	}
	entry := &mvcc.Entry{Key: string(texts[1]), Revision: revision, Header: mvcc.Header{
		SchemaID: text(4), Labels: d.pairsOf(texts[5]), Fields: d.pairsOf(texts[6]), Expires: readNumber(data[12:20]),
	}}
	var stored []byte
	if len(rest) > 0 {
		stored = bytes.Clone(rest)
	}
	base := d.bases[baseID].base
	if base == nil && baseID != 0 {
		return mvcc.Record{}, fmt.Errorf("the record of revision %d lacks its base", revision)
	}
	entry.Body = packed.Load(base, stored)
	return mvcc.Record{
		Collection: text(0), Entry: entry, Time: time.Unix(0, readNumber(data[4:12])),
		Author: mvcc.Author{User: text(2), Verb: text(3)},
	}, nil
}

func (d *recordDecoder) text(encoded []byte) string {
	text, found := d.texts[string(encoded)]
	if !found {
		text = string(encoded)
		d.texts[text] = text
	}
	return text
}

// pairsOf remembers some of the sets, since finding one here is much quicker than among all that the process shares.
func (d *recordDecoder) pairsOf(encoded []byte) mvcc.Pairs {
	const mostRemembered = 1 << 16
	pairs, found := d.pairs[string(encoded)]
	if !found {
		if len(d.pairs) == mostRemembered {
			clear(d.pairs)
		}
		pairs = mvcc.PairsBuilder(encoded).Pairs()
		d.pairs[pairs.Encoded()] = pairs
	}
	return pairs
}
