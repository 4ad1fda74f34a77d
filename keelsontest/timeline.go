package keelsontest

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/keelson/keelson/internal/storage/history"
	"github.com/keelson/keelson/internal/storage/timeline"
	"github.com/keelson/keelson/internal/testmode"
)

// logTimeline tells a test that has failed where to see the changes after a revision.
func (e *Env) logTimeline(t testing.TB, after int64) {
	e.controls.Lift(0) // a fault that is left would hit these requests too
	if path, err := e.writeTimeline(t.Name(), after); err != nil {
		t.Logf("keelsontest: there is no timeline: %v", err)
	} else {
		t.Logf("keelsontest: the timeline of this test is in %s", path)
	}
}

// writeTimeline writes the page outside the test's own folder, which is about to be removed.
func (e *Env) writeTimeline(title string, after int64) (path string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), testmode.Timeout)
	defer cancel()
	client, err := history.NewClient(e.Config())
	if err != nil {
		return "", err
	}
	resources, err := client.Resources(ctx)
	if err != nil {
		return "", err
	}
	changes, err := client.NewReader(resources, history.Query{Since: history.Mark{Revision: after}}).Read(ctx)
	if err != nil {
		return "", err
	}
	drawn, err := timeline.New(changes, timeline.Options{Title: title})
	if err != nil {
		return "", err
	}
	page, err := drawn.Page()
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "keelson-timeline-*.html")
	if err != nil {
		return "", err
	}
	_, err = file.Write(page)
	return file.Name(), errors.Join(err, file.Close())
}
