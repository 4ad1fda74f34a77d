package crd

import (
	"runtime"
	"testing"
	"time"

	"github.com/keelson/keelson/internal/level"
)

func TestASchemaIsSharedAtOneLevelWhileItIsUsed(t *testing.T) {
	var shared SharedSchemas
	fresh := func() *compiled { return &compiled{} }
	later, err := level.Choice{Release: 36}.Resolve(0)
	if err != nil {
		t.Fatal(err)
	}
	first := shared.get(level.Level{}, "a", fresh)
	if shared.get(level.Level{}, "a", fresh) != first || shared.get(level.Level{}, "b", fresh) == first || shared.get(later, "a", fresh) == first {
		t.Error("a schema must be shared for the same digest and level, and only then")
	}
	for deadline, left := time.Now().Add(time.Minute), 1; left > 0; time.Sleep(time.Millisecond) {
		runtime.GC()
		shared.mu.Lock()
		left = len(shared.byDigest)
		shared.mu.Unlock()
		if time.Now().After(deadline) {
			t.Fatalf("%d schemas that nobody uses are still there", left)
		}
	}
}
