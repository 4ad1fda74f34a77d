package logs

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachMessageHasItsOwnLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := Limited(slog.New(slog.NewTextHandler(&out, nil)))
		for i := range 100 {
			log.With("i", i).Warn("frequent")
		}
		log.Warn("rare")
		time.Sleep(interval)
		log.Warn("frequent")
		for text, want := range map[string]int{"msg=frequent": burst + 1, "msg=rare": 1, "suppressed": 1, "suppressed=95\n": 1} {
			if got := strings.Count(out.String(), text); got != want {
				t.Errorf("%q is there %d times, want %d:\n%s", text, got, want, &out)
			}
		}
	})
}
