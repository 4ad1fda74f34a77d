package audit

import (
	"math"
	"testing"

	"github.com/keelson/keelson/internal/level"
)

func TestRotationDefaultsFollowTheLevel(t *testing.T) {
	zero := LogConfig{MaxDays: new(0), MaxFiles: new(0), MaxMegabytes: new(0)}
	for _, c := range []struct {
		release level.Release
		given   LogConfig
		want    [3]int
	}{
		{35, LogConfig{}, [3]int{0, 0, 100}},
		{35, zero, [3]int{0, 0, 0}},
		{36, LogConfig{}, [3]int{366, 100, 100}},
		{36, zero, [3]int{0, 0, math.MaxInt32}},
	} {
		log := c.given.rotating(level.At(c.release))
		if got := [3]int{log.MaxAge, log.MaxBackups, log.MaxSize}; got != c.want {
			t.Errorf("at %s, days, files and megabytes are %v, want %v", c.release, got, c.want)
		}
	}
}
