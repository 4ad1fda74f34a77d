package load

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestALateHeavyClientStandsOutAmongMany(t *testing.T) {
	var m Meter
	now := time.Now()
	const users = 20 * maxRows
	for i := range users {
		m.Record(Key{User: strconv.Itoa(i) + strings.Repeat("x", 1000)}, Result{At: now, Code: 200})
		if i >= users/2 && i%8 == 0 {
			m.Record(Key{User: "heavy"}, Result{At: now, Code: 429})
		}
	}
	rows, _ := m.Since(now)
	var total Counts
	for _, row := range rows {
		total.Add(row.Counts)
		if len(row.User) > maxText {
			t.Fatalf("a name has %d bytes", len(row.User))
		}
	}
	if len(rows) > maxRows || total.Requests != users+users/16 || total.Throttled != users/16 {
		t.Errorf("%d rows sum to %+v", len(rows), total)
	}
	if rows[0].User != Others || rows[1].User != "heavy" || rows[1].Requests < users/20 {
		t.Errorf("the first rows are %+v", rows[:2])
	}
}

func TestOldRequestsGoAndOpenWatchesStay(t *testing.T) {
	var m Meter
	start, key := time.Now(), Key{User: "ada"}
	m.Watching(key, 1)
	for minute := range 60 {
		m.Record(key, Result{At: start.Add(time.Duration(minute) * time.Minute), Code: 200})
	}
	rows, began := m.Since(start.Add(58*time.Minute + time.Second))
	if len(m.periods) != 6 || rows[0].Requests != 2 || rows[0].Watches != 1 || began.Sub(start) != 58*time.Minute {
		t.Errorf("%d periods give %+v from %s on", len(m.periods), rows, began.Sub(start))
	}
	m.Watching(key, -1)
	m.Expire(start.Add(2 * time.Hour))
	if len(m.periods) != 0 || m.watches != nil {
		t.Errorf("an idle meter holds %v and %v", m.periods, m.watches)
	}
}

func BenchmarkRecord(b *testing.B) {
	var m Meter
	key := Key{"system:serviceaccount:shop:operator", "update", "apps", "deployments", "status"}
	b.ReportAllocs()
	for b.Loop() {
		m.Record(key, Result{At: time.Now(), Code: 200})
	}
}
