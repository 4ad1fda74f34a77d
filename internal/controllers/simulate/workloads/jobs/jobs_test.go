package jobs

import (
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
)

func TestIndexes(t *testing.T) {
	var x indexes
	for _, i := range []int{7, 1, 3, 2, 9, 10, 2, 0} {
		x = x.with(i)
	}
	if x.String() != "0-3,7,9,10" || x.count() != 7 || !x.has(7) || x.has(8) {
		t.Errorf("the indexes are %v", x)
	}
	if gaps := slices.Collect(x.gaps(12)); !slices.Equal(gaps, []int{4, 5, 6, 8, 11}) {
		t.Errorf("the gaps are %v", gaps)
	}
	if shrunk := parseIndexes("2-7,9-20,30", 10); shrunk.String() != "2-7,9" || shrunk.common(x) != 4 {
		t.Errorf("%v has %d in common", shrunk, shrunk.common(x))
	}
}

func TestLatestRun(t *testing.T) {
	created, now := time.Date(2020, 1, 1, 0, 0, 7, 0, time.UTC), time.Date(2030, 3, 10, 12, 0, 30, 0, time.UTC) // a Sunday
	for text, want := range map[string]string{
		"* * * * *":       "2030-03-10T08:00:00-04:00",
		"*/20 9-17 * * 5": "2030-03-08T17:40:00-05:00",
		"30 2 * * *":      "2030-03-09T02:30:00-05:00", // that hour is left out on the 10th
		"0 0 29 2 *":      "2028-02-29T00:00:00-05:00",
		"@every 5m":       "2030-03-10T08:00:07-04:00",
		"0 0 30 2 *":      "0001-01-01T00:00:00Z",
	} {
		cj := &batchv1.CronJob{Spec: batchv1.CronJobSpec{Schedule: text, TimeZone: new("America/New_York")}}
		cj.CreationTimestamp.Time = created
		s, err := scheduleOf(cj)
		if err != nil {
			t.Fatal(err)
		}
		if got := s.latest(created, now).Format(time.RFC3339); got != want {
			t.Errorf("%s last fell due at %s, and not %s", text, got, want)
		}
	}
}
