package rest

import (
	"slices"

	"github.com/keelson/keelson/internal/encoding/codec"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// A listRenderer renders the items of one list. It unpacks the entries one
// at a time into the same buffers, so a list holds none of them and leaves no garbage.
type listRenderer struct {
	*renderer
	cache        mvcc.ListCache
	stored, item []byte
}

func (d *renderer) forList() *listRenderer {
	return &listRenderer{renderer: d, cache: mvcc.ListCache{Format: d.format}}
}

// direct reports whether an entry's item follows from its bytes without decoding.
func (l *listRenderer) direct(entry *resource.Entry) bool { return l.shortcutOf(entry) != noShortcut }

// decoded returns the entries that are not direct.
func (l *listRenderer) decoded(entries []*resource.Entry) []*resource.Entry {
	if !slices.ContainsFunc(entries, func(entry *resource.Entry) bool { return !l.direct(entry) }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(entries), l.direct)
}

// directItem returns a direct entry's item, which is valid until the next call.
func (l *listRenderer) directItem(entry *resource.Entry) ([]byte, error) {
	if l.shortcut != transcoded {
		l.stored = entry.AppendData(l.stored[:0])
		if l.shortcut == asStored {
			return l.stored, nil
		}
		return metadataItem(l.stored)
	}
	var made bool
	if l.item, made = l.cache.Append(l.item[:0], entry); made {
		return l.item, nil
	}
	l.stored = entry.AppendData(l.stored[:0])
	if l.item, made = codec.AppendProtobufAsJSON(l.item[:0], l.stored, l.resource.Type); !made {
		return l.one(entry)
	}
	l.cache.Add(entry, l.item)
	return l.item, nil
}

// directSize returns the length of a direct entry's item.
func (l *listRenderer) directSize(entry *resource.Entry) (int, error) {
	if l.shortcut == asStored {
		return entry.Body.Len(), nil
	}
	item, err := l.directItem(entry)
	return len(item), err
}

// eachItem calls visit with the item of each entry, in order. An item is valid only during the call.
func (l *listRenderer) eachItem(entries []*resource.Entry, visit func(item []byte) error) error {
	// The others are rendered together, so that a conversion webhook is called once.
	decoded := l.decoded(entries)
	visitDirect := func() error {
		for ; len(entries) > 0 && l.direct(entries[0]); entries = entries[1:] {
			item, err := l.directItem(entries[0])
			if err == nil {
				err = visit(item)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	err := l.each(decoded, func(item []byte) error {
		if err := visitDirect(); err != nil {
			return err
		}
		entries = entries[1:]
		return visit(item)
	})
	if err != nil {
		return err
	}
	return visitDirect()
}
