package crd

import (
	"runtime"
	"sync"
	"weak"

	"github.com/keelson/keelson/internal/level"
)

// SharedSchemas lets the catalogs of several servers compile each schema once. It keeps none alive. The zero value is ready for use.
//
// A server gets a schema only by having the same one, so it learns nothing of the others' definitions.
type SharedSchemas struct {
	mu       sync.Mutex
	byDigest map[sharedKey]weak.Pointer[compiled]
}

type sharedKey struct {
	level level.Stamp
	// minCompatible decides which of CEL's libraries there are.
	minCompatible level.Release
	digest        string
}

// get returns the schema that some catalog has, or else a new one. s may be nil.
func (s *SharedSchemas) get(l level.Level, digest string, compile func() *compiled) *compiled {
	if s == nil {
		return compile()
	}
	key := sharedKey{l.Stamp(), l.MinCompatible(), digest}
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.byDigest[key].Value(); found != nil {
		return found
	}
	if s.byDigest == nil {
		s.byDigest = map[sharedKey]weak.Pointer[compiled]{}
	}
	fresh := compile() // which only prepares: each part is made on first use
	s.byDigest[key] = weak.Make(fresh)
	runtime.AddCleanup(fresh, s.forget, key)
	return fresh
}

func (s *SharedSchemas) forget(key sharedKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byDigest[key].Value() == nil {
		delete(s.byDigest, key)
	}
}
