// Package differential plays seeded random sequences of writes to kube-apiserver and to keelson, and compares
// the answers. ../README.md says how to run it.
package differential

import (
	"flag"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/keelson/keelson/test/harness"
)

var (
	seed      = flag.Uint64("seed", 1, "the seed of all sequences")
	sequences = flag.Int("sequences", 4, "how many sequences to play for each kind")
	length    = flag.Int("length", 12, "how many writes a sequence has")
	kinds     = flag.String("kinds", "", "a regular expression that chooses kinds, such as ^(Pod|Widget)$")
)

// serverFlags turns off the plugins by which one sequence's object would change the answers of another.
const serverFlags = "--disable-admission-plugins=ServiceAccount,LimitRanger,Priority,DefaultStorageClass,DefaultIngressClass,RuntimeClass," +
	"PersistentVolumeClaimResize,ResourceQuota,MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ValidatingAdmissionPolicy"

func TestRandomSequences(t *testing.T) {
	if os.Getenv(harness.ReferenceVariable) == "" {
		t.Skipf("%s is not set", harness.ReferenceVariable)
	}
	chosen, err := regexp.Compile(*kinds)
	harness.Must(t, err)
	reference := connect(t, harness.StartReference(t, serverFlags))
	keelson := connect(t, harness.Start(t, serverFlags))
	installDefinitions(t, reference, keelson)

	// Sequences mostly wait for the clock, so many run at once.
	var running errgroup.Group
	running.SetLimit(100)
	var all []*sequence
	for _, k := range loadKinds(t, reference) {
		if !chosen.MatchString(k.name) {
			continue
		}
		for i := range *sequences {
			s := newSequence(k, i, reference, keelson)
			all = append(all, s)
			running.Go(s.play)
		}
	}
	harness.Must(t, running.Wait())

	writes, accepted := 0, 0
	for _, s := range all {
		writes, accepted = writes+len(s.played), accepted+s.accepted
		if s.difference != "" {
			t.Errorf("%s differs at its last step (-seed=%d -kinds='^%s$'):\n\n%s\n(-reference +keelson)\n%s",
				s.writer.name, *seed, s.writer.kind.name, strings.Join(s.played, "\n"), s.difference)
		}
	}
	t.Logf("%d sequences, %d writes, %d accepted", len(all), writes, accepted)
	if accepted == 0 {
		t.Error("no write was accepted, so no object was compared")
	}
}

// A sequence is the writes to one object.
type sequence struct {
	writer             *writer
	reference, keelson *session
	// played has the requests so far, as a transcript writes them.
	played     []string
	accepted   int
	difference string
}

func newSequence(k *kind, number int, reference, keelson *server) *sequence {
	// A sequence depends on nothing but these, so that it is the same when its kind is played alone.
	id := fnv.New64a()
	_, _ = fmt.Fprint(id, k.versions[0].apiVersion, k.name, number) // a hash takes all
	return &sequence{
		writer:    newWriter(k, id.Sum64(), rand.New(rand.NewPCG(*seed, id.Sum64()))),
		reference: newSession(reference, k), keelson: newSession(keelson, k),
	}
}

// play stops at the first difference. It returns an error only if a server cannot be reached.
func (s *sequence) play() error {
	var current object
	for step := range *length {
		// Times have whole seconds, and decide the order of managedFields and whether an idle write is stored.
		// With each write in a second of its own, both servers must agree on those.
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + 10*time.Millisecond)))
		write := s.writer.next(current)
		s.played = append(s.played, write.transcript())
		want, err := s.reference.play(step, write)
		if err != nil {
			return err
		}
		got, err := s.keelson.play(step, write)
		if err != nil {
			return err
		}
		if want.Code == http.StatusInternalServerError && got.Code < http.StatusBadRequest {
			return nil // a permitted departure, after which the objects differ
		}
		if want.Code != http.StatusInternalServerError && !cmp.Equal(want.outcome, got.outcome) {
			s.difference = cmp.Diff(want.lines(), got.lines())
			return nil
		}
		if want.Object != nil {
			current = want.Object
			s.accepted++
		}
	}
	return nil
}
