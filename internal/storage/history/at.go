package history

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ParseMoment reads a revision, a time, or a duration before now. The result has a Revision or a Time.
// A time without a zone is in now's, and one without a fraction means the end of its second, which is how times are listed.
func ParseMoment(text string, now time.Time) (Mark, error) {
	text = strings.TrimSpace(text)
	if revision, err := strconv.ParseInt(text, 10, 64); err == nil {
		if revision <= 0 {
			return Mark{}, errors.New("a revision is 1 or more")
		}
		return Mark{Revision: revision}, nil
	}
	if ago, err := time.ParseDuration(text); err == nil {
		return Mark{Time: now.Add(-ago.Abs())}, nil
	}
	dated := strings.Replace(text, " ", "T", 1)
	if !strings.Contains(dated, "T") {
		dated = now.Format("2006-01-02T") + dated
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, dated, now.Location()); err == nil {
			if !strings.ContainsAny(text, ".,") {
				at = at.Add(time.Second - 1)
			}
			return Mark{Time: at}, nil
		}
	}
	return Mark{}, errors.New("it must be a revision (412), a time (2026-01-31T14:05:00Z, or 14:05 for today) or how long ago (10m)")
}

// ParseSince is ParseMoment for the beginning of a span, where a time without a fraction means the start of its second.
func ParseSince(text string, now time.Time) (Mark, error) {
	moment, err := ParseMoment(text, now)
	if moment.Time.Nanosecond() == int(time.Second-1) {
		moment.Time = moment.Time.Truncate(time.Second)
	}
	return moment, err
}

// At returns the revision that was current at a moment, or says why there is none. Messages have times in zone.
func (h *History) At(moment Mark, zone *time.Location) (Revision, error) {
	return h.at(moment, zone, "--at")
}

// at is At for the flag that named the moment.
func (h *History) at(moment Mark, zone *time.Location, flag string) (Revision, error) {
	if moment.Revision > h.Latest {
		return Revision{}, fmt.Errorf("the server is only at revision %d", h.Latest)
	}
	reached, when := func(m Mark) bool { return m.Revision <= moment.Revision }, fmt.Sprint("revision ", moment.Revision)
	if moment.Revision == 0 {
		reached, when = func(m Mark) bool { return !m.Time.After(moment.Time) }, stamp(moment.Time, zone)
	}
	var found *Revision
	for i, r := range h.Revisions {
		written := Mark{r.Revision, r.Time}
		if r.Type == Existing {
			written.Time = h.Since.Time // or earlier
		}
		if reached(written) {
			found = &h.Revisions[i]
		}
	}
	switch {
	case found == nil && !reached(h.Since):
		return Revision{}, fmt.Errorf("the history does not reach back to %s: it begins at revision %d, %s",
			when, h.Since.Revision, stamp(h.Since.Time, zone))
	case found == nil:
		return Revision{}, fmt.Errorf("it did not exist at %s", when)
	case found.Type == Deleted:
		return Revision{}, fmt.Errorf("it did not exist at %s: revision %d deleted it, and %s=%d shows its last state",
			when, found.Revision, flag, found.Revision-1)
	case found.Error != "":
		return Revision{}, fmt.Errorf("revision %d cannot be read: %s", found.Revision, found.Error)
	}
	return *found, nil
}

func stamp(t time.Time, zone *time.Location) string { return t.In(zone).Format(time.RFC3339) }
