package why

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/resource"
)

// Usage is what the store holds. UsageRoute takes the parameter "namespace".
type Usage struct {
	Namespace string `json:"namespace,omitempty"`
	Total     Size   `json:"total"`
	// Resources, Namespaces and Largest have the largest first. The namespace of cluster-scoped objects is "".
	Resources  []NamedSize   `json:"resources"`
	Namespaces []NamedSize   `json:"namespaces"`
	Largest    []LargeObject `json:"largest"`
	// Store is set in the usage of the whole server.
	Store *StoreSize `json:"store,omitempty"`
	Notes []string   `json:"notes,omitempty"`
}

// A Size is that of some objects as they are stored, and of their retained writes.
type Size struct {
	Objects      int64 `json:"objects"`
	Bytes        int64 `json:"bytes"`
	Revisions    int64 `json:"revisions"`
	HistoryBytes int64 `json:"historyBytes"`
}

func (s *Size) add(other Size) {
	*s = Size{s.Objects + other.Objects, s.Bytes + other.Bytes, s.Revisions + other.Revisions, s.HistoryBytes + other.HistoryBytes}
}

// A NamedSize is that of a resource or a namespace.
type NamedSize struct {
	Name string `json:"name"`
	Size
}

// A LargeObject is one of the largest.
type LargeObject struct {
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Bytes     int64  `json:"bytes"`
}

// A StoreSize has the size of the data file or of etcd's database, which is 0 if there is none, and the history's limits.
type StoreSize struct {
	Etcd              bool          `json:"etcd"`
	FileBytes         int64         `json:"fileBytes"`
	HistoryLimitBytes int64         `json:"historyLimitBytes"`
	HistoryAge        time.Duration `json:"historyAgeNanoseconds"`
}

const maxLargest = 5

// A tally sums sizes by collection and by namespace.
type tally struct {
	total                   Size
	collections, namespaces map[string]*Size
	// largest name their collections.
	largest []LargeObject
}

func sizeAt(sizes map[string]*Size, name string) *Size {
	if sizes[name] == nil {
		sizes[name] = &Size{}
	}
	return sizes[name]
}

func (t *tally) add(collection, namespace string, size Size) {
	t.total.add(size)
	sizeAt(t.collections, collection).add(size)
	sizeAt(t.namespaces, namespace).add(size)
}

func (t *tally) addObject(collection string, entry *resource.Entry) {
	bytes := int64(entry.Body.Len())
	t.add(collection, entry.Namespace(), Size{Objects: 1, Bytes: bytes})
	if len(t.largest) < maxLargest || bytes > t.largest[maxLargest-1].Bytes {
		t.largest = append(t.largest, LargeObject{collection, entry.Namespace(), entry.Name(), bytes})
		slices.SortStableFunc(t.largest, func(a, b LargeObject) int { return cmp.Compare(b.Bytes, a.Bytes) })
		t.largest, _ = firstOf(t.largest, maxLargest)
	}
}

func (s *Server) usage(r *request.Request) (*Usage, error) {
	report := &Usage{Namespace: r.Query.Get("namespace")}
	t := &tally{collections: map[string]*Size{}, namespaces: map[string]*Size{}, largest: []LargeObject{}}
	s.Registry.TryBarrier(r.Context())
	var err error
	if report.Namespace != "" && s.check(r, r.User, listEverything()...) != nil {
		err = s.tallyListable(r, t, report.Namespace)
		report.Notes = []string{"This is only what you may list. The history is left out: it needs the right to list everything."}
	} else {
		err = s.tallyAll(r, t, report.Namespace)
	}
	if err != nil {
		return nil, err
	}
	if report.Namespace == "" {
		age, limit := s.Registry.Retention()
		report.Store = &StoreSize{Etcd: s.Registry.IsReplica(), HistoryAge: age, HistoryLimitBytes: int64(limit)}
		for _, bytes := range s.DatabaseSizes() {
			report.Store.FileBytes += bytes
		}
	}
	report.Total, report.Resources, report.Namespaces, report.Largest = t.total, largestFirst(t.collections), largestFirst(t.namespaces), t.largest
	for i, row := range report.Resources {
		report.Resources[i].Name = s.resourceName(row.Name)
	}
	for i, object := range report.Largest {
		report.Largest[i].Resource = s.resourceName(object.Resource)
	}
	return report, nil
}

func (s *Server) tallyAll(r *request.Request, t *tally, namespace string) error {
	if err := s.require(r, listEverything()...); err != nil {
		return err
	}
	for collection, entry := range s.Registry.AllEntries() {
		if namespace == "" || entry.Namespace() == namespace {
			t.addObject(collection, entry)
		}
	}
	for write := range s.Registry.PastWrites(time.Time{}) {
		if in := cmp.Or(write.Entry, write.Prev).Namespace(); namespace == "" || in == namespace {
			t.add(write.Collection, in, Size{Revisions: 1, HistoryBytes: write.HistoryBytes()})
		}
	}
	return nil
}

// tallyListable counts what the user may list in a namespace. Its history may be a former tenant's.
func (s *Server) tallyListable(r *request.Request, t *tally, namespace string) error {
	counted := map[string]bool{}
	for _, res := range s.Registry.Served().Resources() {
		collection := res.Storage.Collection
		if !res.Namespaced || !res.Stored() || counted[collection] || s.check(r, r.User, right{"list", res.GroupVersion.Group, res.Plural, namespace, ""}) != nil {
			continue
		}
		counted[collection] = true
		for _, entry := range s.Registry.Select(resource.Selection{Resource: res, Namespace: namespace}) {
			t.addObject(collection, entry)
		}
	}
	if len(counted) == 0 {
		return s.require(r, right{"list", "*", "*", namespace, ""})
	}
	return nil
}

func largestFirst(sizes map[string]*Size) []NamedSize {
	rows := make([]NamedSize, 0, len(sizes))
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		rows = append(rows, NamedSize{name, *sizes[name]})
	}
	slices.SortStableFunc(rows, func(a, b NamedSize) int { return cmp.Compare(b.Bytes+b.HistoryBytes, a.Bytes+a.HistoryBytes) })
	return rows
}
