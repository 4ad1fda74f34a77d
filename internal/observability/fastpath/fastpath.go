// Package fastpath has the switch and the counters of the fast paths.
//
// A fast path gives exactly what a library would, or declines, and then the library runs. With KEELSON_FAST_PATHS=off
// in the environment every one declines, which tells a fault in one from a fault in the rules. Like GODEBUG,
// the switch is read once and holds for the whole process, and so the counters are the process's too.
package fastpath

import (
	"iter"
	"os"
	"sync/atomic"
)

// A Path is one fast path.
type Path int

// The fast paths. docs/architecture.md says what each stands in for.
const (
	JSONDecode Path = iota
	JSONEncode
	ProtobufDecode
	ProtobufToJSON
	JSONAsYAML
	TrackCreate
	TrackUpdate
	Apply
	ApplyText
	StrategicMerge
	StrategicSections
	Compare
	Prune
	Schema
	CEL
	CompileRules
	PublishSchema
	Names
	LikePods
	count
)

var (
	names = [count]string{
		"json_decode", "json_encode", "protobuf_decode", "protobuf_to_json", "json_as_yaml", "track_create", "track_update", "apply",
		"apply_text", "strategic_merge", "strategic_sections", "compare", "prune", "schema", "cel", "compile_rules", "publish_schema",
		"names", "like_pods",
	}
	off      = os.Getenv("KEELSON_FAST_PATHS") == "off"
	declines [count]atomic.Uint64
)

// Try runs a fast path unless they are switched off, and reports whether it took the work. If not, that is counted.
func (p Path) Try(run func() (done bool)) bool {
	if !off && run() {
		return true
	}
	declines[p].Add(1)
	return false
}

// Declines yields each path's name, and how often it has declined in this process.
func Declines() iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		for p, name := range names {
			if !yield(name, declines[p].Load()) {
				return
			}
		}
	}
}
