package history

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func FuzzParseMoment(f *testing.F) {
	for _, seed := range []string{"12", "-1", "10m", "14:05", "2026-01-31 14:05:00.25+01:00", "T"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		moment, err := ParseMoment(text, clock(0, 0))
		if err == nil && (moment.Revision < 0 || moment.Revision > 0 && !moment.Time.IsZero()) {
			t.Errorf("%q is %+v", text, moment)
		}
	})
}

// Whatever an object holds, its diff sends the terminal nothing but text.
func FuzzPrint(f *testing.F) {
	f.Add("a\nb\nc", "a\n\x1b[2J\nc", "\u009b")
	f.Add("\x7f", strings.Repeat("\u009b", 1000), "")
	f.Add("", "- x: y\n\n", "alice")
	f.Fuzz(func(t *testing.T, before, after, user string) {
		h := &History{}
		for _, text := range []string{before, after} {
			object, _ := json.Marshal(map[string]map[string]string{"data": {"k": text, text: "v"}})
			h.Revisions = append(h.Revisions, Revision{Type: Modified, User: user, Object: object})
		}
		var out strings.Builder
		if err := (Printer{Zone: time.UTC}).Print(&out, h); err != nil || strings.ContainsAny(out.String(), "\x1b\u009b\r\a") {
			t.Errorf("got %q (%v)", &out, err)
		}
	})
}
