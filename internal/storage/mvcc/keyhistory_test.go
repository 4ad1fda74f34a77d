package mvcc_test

import (
	"testing"
	"time"

	"github.com/keelson/keelson/internal/storage/mvcc"
)

func TestPastSaysHowFarItReaches(t *testing.T) {
	began := time.Unix(1000, 0)
	now := began
	s := open(t, mvcc.Options{Now: func() time.Time { return now }, HistoryAge: time.Hour})
	created := commit(t, s, creation("a"))
	commit(t, s, creation("other"))
	now = now.Add(time.Hour)
	deleted := commit(t, s, mvcc.Write{Collection: "things", Key: "a", Expect: created.Revision})

	if past := s.KeyHistory("things", "a"); past.Base != nil || len(past.Events) != 2 || past.CompactRevision != 0 || !past.Since.IsZero() {
		t.Errorf("with nothing trimmed, the past is %+v", past)
	}
	now = now.Add(time.Minute)
	if err := s.Sweep(); err != nil {
		t.Fatal(err)
	}
	past := s.KeyHistory("things", "a")
	if past.Base != created.Entry || len(past.Events) != 1 || past.Events[0] != deleted || past.CompactRevision != created.Revision+1 || !past.Since.Equal(began) {
		t.Errorf("after its creation was trimmed, the past is %+v", past)
	}
	if past := s.KeyHistory("things", "other"); past.Base != s.Get("things", "other") || len(past.Events) != 0 {
		t.Errorf("the past of an object with no event is %+v", past)
	}
	if past := s.KeyHistory("unknown", "a"); past.Base != nil || len(past.Events) != 0 || past.Revision != deleted.Revision {
		t.Errorf("the past in an unknown collection is %+v", past)
	}
}
