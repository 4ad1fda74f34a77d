package level

import (
	_ "embed"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/keelson/keelson/internal/encoding/codec"
)

// knownFields has the Go names of each struct's fields, by the struct's full Go name.
//
//go:embed fields_generated.tsv
var knownFields Table

// Knows reports whether a release has a struct's field, given by its Go name. It is an allow-list, so the
// fields that an importer's newer k8s.io/api adds are unknown. A struct that no release has, such as a program's own,
// is known whole. One that only later releases have stands for its beta version, with the fields that it had at first.
func (r Release) Knows(in reflect.Type, field string) bool {
	if !strings.HasPrefix(in.PkgPath(), "k8s.io/") {
		return true
	}
	for release := r; release.served(); release++ {
		if names, found := knownFields.Find(in.PkgPath()+"."+in.Name(), release); found {
			return slices.Contains(strings.Fields(names), field)
		}
	}
	return true
}

var codecs sync.Map // of Release to *codec.Codec

func (r Release) codec() *codec.Codec {
	known, found := codecs.Load(r)
	if !found {
		known, _ = codecs.LoadOrStore(r, codec.New(codec.Options{Knows: r.Knows, NullDevices: r < 35}))
	}
	return known.(*codec.Codec)
}
