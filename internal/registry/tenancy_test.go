package registry

import (
	"strings"
	"testing"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

// playTenancy makes the writes of a story, and returns the revision at its "read".
// +n, ~n and -n create, update and delete the namespace, and +s and -s a Secret in it.
// "other" writes elsewhere, and "trim" forgets the history so far. "churn" rewrites
// another Namespace until the Namespaces, and they alone, have lost theirs.
func playTenancy(t *testing.T, s *mvcc.Store, story string) (from int64) {
	for step := range strings.FieldsSeq(story) {
		write := mvcc.Write{Collection: "secrets", Key: "shop/db", Data: []byte(`{"metadata":{"name":"a"}}`)}
		switch {
		case step == "read":
			from = s.Revision()
			continue
		case step == "trim":
			s.Compact(s.Revision())
			continue
		case step == "churn":
			churnNamespaces(t, s)
			continue
		case step == "other":
			write.Key = "other/db"
		case step[1] == 'n':
			write.Collection, write.Key = namespacesCollection, "shop"
		}
		if current := s.Get(write.Collection, write.Key); current != nil {
			write.Expect = current.Revision
		}
		if step[0] == '-' {
			write.Data = nil
		}
		if _, err := s.Commit(write); err != nil {
			t.Fatal(err)
		}
	}
	return from
}

func churnNamespaces(t *testing.T, s *mvcc.Store) {
	write := mvcc.Write{Collection: namespacesCollection, Key: "busy", Data: []byte(`{"metadata":{}}`)}
	for began := s.Revision(); s.CompactRevision(namespacesCollection) < began; {
		events, err := s.Commit(write)
		if err != nil {
			t.Fatal(err)
		}
		write.Expect = events[0].Revision
	}
	if lost := s.CompactRevision("secrets"); lost != 0 {
		t.Fatalf("the Secrets have lost their history up to %d", lost)
	}
}

func TestHiddenPast(t *testing.T) {
	for name, c := range map[string]struct {
		story  string
		hidden bool
	}{
		"a first namespace hides nothing":                {"other read other +n +s", false},
		"an update begins no new tenancy":                {"+n +s read ~n", false},
		"a former namespace is hidden":                   {"+n +s read -s -n +n", true},
		"so it is before the next is made":               {"+n +s read -s -n", true},
		"so it is after the next is updated":             {"+n +s read -s -n +n ~n", true},
		"the present one is not":                         {"+n +s -s -n +n read +s ~n", false},
		"only the last of three is shown":                {"+n -n +n +s read -s -n +n", true},
		"what outlived its namespace is hidden":          {"+n +s -n read -s +n", true},
		"even when the deletion is no longer retained":   {"+n +s -n trim read -s +n", true},
		"a former one is hidden without its events":      {"+n read +s -s -n +n churn", true},
		"also if only the new creation is retained":      {"+n read +s -s -n churn +n", true},
		"also if only an update is retained":             {"+n read +s -s -n +n churn ~n", true},
		"also if it is not made again":                   {"+n read +s -s -n churn", true},
		"the present one is not, without its events":     {"+n +s -s -n +n read +s churn ~n", false},
		"a trimmed history with nothing left hides none": {"+n +s -s -n trim read other +n", false},
	} {
		t.Run(name, func(t *testing.T) {
			memory, err := mvcc.Open(mvcc.Options{HistoryBytes: 64 << 10})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = memory.Close() })
			from, reg := playTenancy(t, memory, c.story), New(Config{Store: memory})
			for _, clusterWide := range []bool{false, true} {
				req := &resource.Request{
					Resource: &resource.Resource{Storage: resource.Storage{Collection: "secrets"}}, Namespace: "shop",
					MayReadClusterWide: func() bool { return clusterWide },
				}
				if _, hidden := reg.HiddenPast(req, from); hidden != (c.hidden && !clusterWide) {
					t.Errorf("with cluster-wide rights %v, hidden is %v", clusterWide, hidden)
				}
			}
		})
	}
}
