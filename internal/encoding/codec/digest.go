package codec

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/keelson/keelson/internal/encoding/jsonscan"
)

// DigestBesidesName returns a digest of a body, and the object's name if the digest leaves that out. If a body decodes
// without a repeated key, so does any with the same digest, to an object that differs at most in that name.
func DigestBesidesName(format Format, body []byte) (digest [sha256.Size]byte, name []byte) {
	before, name, after := aroundName(format, body)
	hash := sha256.New()
	hash.Write(binary.AppendUvarint(append(make([]byte, 0, 64), format...), uint64(len(before))))
	hash.Write(before)
	hash.Write(after)
	hash.Sum(digest[:0])
	return digest, name
}

// aroundName splits a body at the object's name. If there is none, or it is hard to find or to read, all is after it.
func aroundName(format Format, body []byte) (before, name, after []byte) {
	if format != JSON {
		return nil, nil, body
	}
	for section := range jsonscan.Members(body, 0) {
		if string(section.Key) != "metadata" {
			continue
		}
		for m := range jsonscan.Members(body, section.Value) {
			if string(m.Key) != "name" || body[m.Value] != '"' {
				continue
			}
			text := body[m.Value+1:]
			if size := jsonscan.OrdinaryPrefix(text); size > 0 && size < len(text) && text[size] == '"' && isCompact(body[:m.Value]) {
				return body[:m.Value], text[:size], text[size+1:]
			}
		}
		break
	}
	return nil, nil, body
}

// isCompact reports whether some JSON has no white space between its tokens, which would mislead jsonscan.Members.
func isCompact(text []byte) bool {
	for s := (jsonscan.Scanner{Data: text}); s.At < len(text); {
		switch c := text[s.At]; {
		case c == '"':
			s.PassString()
		case c <= ' ':
			return false
		default:
			s.At++
		}
	}
	return true
}
