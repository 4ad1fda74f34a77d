package codec

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
)

// DigestBesidesName returns a digest of a body that has been decoded. Bodies with
// the same digest hold objects that differ at most in their names, of which none or all are empty.
func DigestBesidesName(format Format, body []byte) (digest [sha256.Size]byte) {
	before, after := aroundName(format, body)
	hash := sha256.New()
	hash.Write(binary.AppendUvarint(append(make([]byte, 0, 64), format...), uint64(len(before))))
	hash.Write(before)
	hash.Write(after)
	hash.Sum(digest[:0])
	return digest
}

// aroundName returns all of a body but the object's name. If there is none, or it is hard to find, all is after it.
func aroundName(format Format, body []byte) (before, after []byte) {
	if format != JSON {
		return nil, body
	}
	for section := range jsonscan.Members(body, 0) {
		if string(section.Key) != "metadata" {
			continue
		}
		for m := range jsonscan.Members(body, section.Value) {
			if string(m.Key) == "name" && body[m.Value] == '"' && body[m.Value+1] != '"' {
				return body[:m.Value], body[m.End:]
			}
		}
		break
	}
	return nil, body
}
