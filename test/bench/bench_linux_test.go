package main

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/pprof/profile"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/test/harness"
)

// TestMain lets the test binary stand in for the command, which would take seconds to link.
func TestMain(m *testing.M) {
	switch strings.Join(os.Args[1:min(2, len(os.Args))], "") {
	case "version":
		fmt.Println("keelson test")
	case "apiserver":
		if _, err := keelson.Start(context.Background(), keelson.Options{DropIn: true, Flags: os.Args[2:]}); err != nil {
			fmt.Println(err)
			return
		}
		time.Sleep(10 * time.Minute) // it is killed long before
	default:
		m.Run()
	}
}

// scratchDocument returns a bench that writes to a copy of the real document.
func scratchDocument(t *testing.T) *bench {
	t.Helper()
	document, err := os.ReadFile("../../docs/performance.md")
	harness.Must(t, err)
	self, err := os.Executable()
	harness.Must(t, err)
	return &bench{keelson: self, scale: 0.002, likePods: 10_000, runningPods: 20_000, dir: t.TempDir(), doc: harness.File(t, "performance.md", document), progress: t.Output(), began: time.Now()}
}

func TestEveryWorkloadRuns(t *testing.T) {
	b := scratchDocument(t)
	b.manifests = "testdata"
	names := []string{"start", "pods", "writes", "crds", "simulation", "nodes", "leases", "storage", "growth", "proportion", "watches"}
	var printed strings.Builder
	harness.Must(t, b.run(t.Context(), names, &printed))
	document, err := os.ReadFile(b.doc)
	const moreInStorage = 2
	if got := strings.Count(string(document), "<sub>keelson test;"); err != nil || got != len(names)+moreInStorage {
		t.Errorf("%d parts were written (%v):\n%s", got, err, document)
	}
	for _, row := range []string{
		"| requests that failed | 0 |",
		"| objects | 40 | 4 | 2 |", // of the manifests, one is invalid, one is a webhook, and two have no namespace
		"| a watch from before the first update | gets all 120 |",
		"| the same watch after the restart | gets all 120 |",
	} {
		if !strings.Contains(printed.String(), row) {
			t.Errorf("no table has the row %s", row)
		}
	}
}

func TestLostHistoryIsAResult(t *testing.T) {
	b := scratchDocument(t)
	b.keelsonFlags = []string{"--history-size=64Ki"}
	b.scale = 0.01
	figures, err := b.history(t.Context())
	harness.Must(t, err)
	if got := figures.markdown(); !strings.Contains(got, "| a watch from before the first update | gets 410 |") {
		t.Errorf("got\n%s", got)
	}
}

func TestWhichLoadIsBorne(t *testing.T) {
	for name, c := range map[string]struct {
		slow, failed int
		want         bool
	}{"one in a hundred is slow": {1, 0, true}, "two are": {2, 0, false}, "one fails": {0, 1, false}} {
		taken := &timings{server: &server{bench: scratchDocument(t)}, spans: map[string][]time.Duration{}}
		for n := range 100 {
			span := time.Millisecond
			if n < c.slow {
				span = 2 * bearable
			}
			var err error
			if n < c.failed {
				err = context.DeadlineExceeded
			}
			taken.record(bindPod, span, err)
		}
		if taken.borne() != c.want {
			t.Errorf("%s: borne is %t", name, !c.want)
		}
	}
}

func TestPercentile(t *testing.T) {
	var spans []time.Duration
	for n := range 200 {
		spans = append(spans, time.Duration(200-n)*time.Second)
	}
	if half, most := percentile(spans, 0.5), percentile(spans, 0.99); half != 100 || most != 198 {
		t.Errorf("the median is %v, and the 99th percentile %v", half, most)
	}
}

func TestWrongAnswerFailsTheWorkload(t *testing.T) {
	err := scratchDocument(t).with(t.Context(), embedded, func(s *server) {
		s.prepare()
		s.send(0, podsPerNode-1, createPod)
		s.send(0, 1, listOfNode)
	})
	if err == nil || !strings.Contains(err.Error(), "99 times, and not 100") {
		t.Errorf("got %v", err)
	}
}

func TestChartKeepsThePartsOfEarlierRuns(t *testing.T) {
	b := scratchDocument(t)
	for _, p := range parts {
		harness.Must(t, b.save(p.name, ""))
	}
	for _, run := range []struct {
		part, label string
		own         float64
	}{{"start", "replaced", 1}, {"pods", "a <b>", 0.002}, {"start", "a loss", 6}} {
		figures := map[side][]figure{reference: {{run.label, 3, seconds}}, embedded: {{run.label, run.own, seconds}}}
		harness.Must(t, b.save(run.part, comparison(figures).markdown()))
	}
	svg, err := os.ReadFile(filepath.Join(filepath.Dir(b.doc), "performance.svg"))
	harness.Must(t, err)
	var drawn struct {
		Texts []string `xml:"text"`
	}
	harness.Must(t, xml.Unmarshal(svg, &drawn))
	if got := strings.Join(drawn.Texts, "|"); !strings.HasSuffix(got, "1000×|a <b>|1,500×|a loss|0.5×") {
		t.Errorf("the chart says %s", got)
	}
}

func TestCountTextAcrossReads(t *testing.T) {
	if found, err := countText(iotest.OneByteReader(strings.NewReader("mark mar markmark")), "mark", -1); found != 3 || err != nil {
		t.Errorf("found %d (%v)", found, err)
	}
}

func TestAProfileNamesNoProgram(t *testing.T) {
	b, path := scratchDocument(t), filepath.Join(t.TempDir(), "default.pgo")
	b.progress = io.Discard
	harness.Must(t, b.writeProfile(t.Context(), path))
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	written, err := profile.ParseData(data)
	harness.Must(t, err)
	if written.DurationNanos == 0 || len(written.Mapping) == 0 || written.Mapping[0].File != "" {
		t.Errorf("the profile lasts %d ns, and has the mappings %v", written.DurationNanos, written.Mapping)
	}
}
