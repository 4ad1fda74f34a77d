package index

import (
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/keelson/keelson/internal/controllers/simulate/shared"
	"github.com/keelson/keelson/internal/controllers/workqueue"
)

// A label is one key and value in one namespace. That with no key is on everything there.
type label struct{ namespace, key, value string }

// A labelIndex files names under labels, and keeps no empty set.
type labelIndex map[label]sets.Set[string]

func labelsOf(obj metav1.Object) iter.Seq[label] {
	return func(yield func(label) bool) {
		for key, value := range obj.GetLabels() {
			if !yield(label{obj.GetNamespace(), key, value}) {
				return
			}
		}
		yield(label{namespace: obj.GetNamespace()})
	}
}

func (x labelIndex) add(l label, name string) {
	if x[l] == nil {
		x[l] = sets.New[string]()
	}
	x[l].Insert(name)
}

func (x labelIndex) remove(l label, name string) {
	delete(x[l], name)
	if len(x[l]) == 0 {
		delete(x, l)
	}
}

func (x labelIndex) insert(obj metav1.Object) {
	for l := range labelsOf(obj) {
		x.add(l, obj.GetName())
	}
}

func (x labelIndex) delete(obj metav1.Object) {
	for l := range labelsOf(obj) {
		x.remove(l, obj.GetName())
	}
}

// rarest returns the label with the fewest names, among those that all of a selector's matches have.
func (x labelIndex) rarest(namespace string, selector labels.Selector) label {
	best := label{namespace: namespace}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		value, exact := selector.RequiresExactMatch(r.Key())
		if l := (label{namespace, r.Key(), value}); exact && (best.key == "" || len(x[l]) < len(x[best])) {
			best = l
		}
	}
	return best
}

// Selectors are those of one kind of object. They tell which select an object, without trying them all.
type Selectors struct {
	byKey   map[workqueue.Key]filedSelector
	byLabel labelIndex
}

type filedSelector struct {
	labels.Selector
	under label
}

// NewSelectors returns an empty set.
func NewSelectors(c *shared.Cluster) *Selectors {
	s := &Selectors{}
	c.OnReset(func() { s.byKey, s.byLabel = map[workqueue.Key]filedSelector{}, labelIndex{} })
	return s
}

// Selector compiles a selector. One that is nil or invalid selects nothing.
func Selector(selector *metav1.LabelSelector) labels.Selector {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return compiled
}

// Set gives a key a selector, or takes it away if that is nil.
func (s *Selectors) Set(key workqueue.Key, selector labels.Selector) {
	if old, found := s.byKey[key]; found {
		s.byLabel.remove(old.under, key.Name)
		delete(s.byKey, key)
	}
	if selector != nil {
		under := s.byLabel.rarest(key.Namespace, selector)
		s.byKey[key] = filedSelector{selector, under}
		s.byLabel.add(under, key.Name)
	}
}

// Get returns a key's selector, or nil.
func (s *Selectors) Get(key workqueue.Key) labels.Selector { return s.byKey[key].Selector }

// Matching yields the keys whose selectors match an object.
func (s *Selectors) Matching(obj metav1.Object) iter.Seq[workqueue.Key] {
	return func(yield func(workqueue.Key) bool) {
		if len(s.byKey) == 0 {
			return
		}
		for l := range labelsOf(obj) {
			for name := range s.byLabel[l] {
				key := workqueue.Key{Namespace: l.namespace, Name: name}
				if s.byKey[key].Matches(labels.Set(obj.GetLabels())) && !yield(key) {
					return
				}
			}
		}
	}
}
