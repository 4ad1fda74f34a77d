package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"slices"
)

// history updates the same Pods as often as their kubelets would in an hour, at one update a minute, and then watches it all again.
func (b *bench) history(ctx context.Context) (table, error) {
	pods, updates := b.pods(1000), b.count(60_000)
	var figures []figure
	err := b.with(ctx, embedded, func(s *server) {
		s.prepare()
		s.send(0, pods, createPod)
		list, err := s.user.fetch(s.ctx, call{path: podsPath + "?limit=1"})
		s.check(err)
		first := submatch(revisionPattern, list)
		var cost figure
		peak := s.peakMemory(func() {
			cost = s.cost("CPU for an update", load{call: amongst(pods, pods, patchStatus), count: updates})
		})
		figures = slices.Concat(s.sizes("peak memory", peak), []figure{s.size("disk", s.disk()), cost})
		var replay []figure
		peak = s.peakMemory(func() { replay = s.replay(first, updates) })
		figures = slices.Concat(figures, replay, s.sizes("peak memory in that watch", peak), []figure{s.elapsed("time to restart", s.restart())})
		again := s.replay(first, updates)[0]
		again.label = "the same watch after the restart"
		figures = append(figures, again)
	})
	if err != nil {
		return nil, err
	}
	return inColumns([]column{{fmt.Sprintf("%s updates to %s Pods", whole(float64(updates)), whole(float64(pods))), figures}}), nil
}

var (
	revisionPattern = regexp.MustCompile(`"resourceVersion":"(\d+)"`)
	changePattern   = regexp.MustCompile(`"(change-\d+)"`)
	errGone         = errors.New("410 Gone")
)

func submatch(pattern *regexp.Regexp, text []byte) string {
	if found := pattern.FindSubmatch(text); found != nil {
		return string(found[1])
	}
	return ""
}

// replay watches from a revision until it has seen each update once. That the history is gone is a result, and not a failure.
func (s *server) replay(revision string, updates int) []figure {
	seen := map[string]bool{}
	var err error
	cost := s.metered("CPU for each of its events", func() int {
		// The server may end a watch without a gap. The next one resumes it.
		for err == nil && len(seen) < updates {
			revision, err = s.watchChanges(revision, seen, updates)
		}
		return len(seen)
	})
	outcome := "gets all " + whole(float64(updates))
	if errors.Is(err, errGone) {
		outcome, cost.value, err = "gets 410", math.NaN(), nil
	}
	s.check(err)
	return []figure{s.report(figure{"a watch from before the first update", 0, always(outcome)}, ""), cost}
}

// watchChanges adds to seen the changes that one watch shows, and returns the revision of the last.
func (s *server) watchChanges(revision string, seen map[string]bool, updates int) (string, error) {
	response, err := s.user.open(s.ctx, call{path: podsPath + "?watch=true&timeoutSeconds=60&resourceVersion=" + revision})
	if refused, ok := errors.AsType[*refusal](err); ok && refused.code == http.StatusGone {
		return "", errGone
	}
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	before := len(seen)
	events := bufio.NewScanner(response.Body)
	for len(seen) < updates && events.Scan() {
		event := events.Bytes()
		if bytes.Contains(event, []byte(`"code":410`)) {
			return "", errGone
		}
		change := submatch(changePattern, event)
		if change == "" || seen[change] {
			return "", fmt.Errorf("a watch shows something other than a new update: %.300s", event)
		}
		seen[change], revision = true, submatch(revisionPattern, event)
	}
	if events.Err() == nil && len(seen) == before {
		return "", fmt.Errorf("a watch shows only %d of %d updates", len(seen), updates)
	}
	return revision, events.Err()
}
