package packed

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/btree"
)

// A filing is a dictionary under the name of the first object that used it. Like objects have like names:
// the Pods of one template share a prefix, and the copies of an application in several namespaces all of it.
// So a new object tries the dictionaries that are filed next to its own name.
// Names say nothing of some families, such as the reasons of Events, so it then tries those that others have lately chosen.
type filing struct {
	collection, name, namespace string
	// number tells apart the filings of one object.
	number     int64
	dictionary *Base
}

func filingOf(at Place) *filing {
	slash := strings.IndexByte(at.Key, '/')
	return &filing{collection: at.Collection, name: at.Key[slash+1:], namespace: at.Key[:max(0, slash)]}
}

func (f *filing) before(other *filing) bool {
	switch {
	case f.collection != other.collection:
		return f.collection < other.collection
	case f.name != other.name:
		return f.name < other.name
	}
	return cmp.Or(strings.Compare(f.namespace, other.namespace), cmp.Compare(f.number, other.number)) < 0
}

// file and unfile are called with mu held.
func (p *Packer) file(at Place, dictionary *Base) {
	if dictionary.filed != nil {
		return
	}
	if p.dictionaries == nil {
		p.dictionaries = btree.NewG(16, (*filing).before)
	}
	p.filings++
	dictionary.filed = filingOf(at)
	dictionary.filed.number, dictionary.filed.dictionary = p.filings, dictionary
	p.dictionaries.ReplaceOrInsert(dictionary.filed)
}

func (p *Packer) unfile(dictionary *Base) {
	if dictionary.filed != nil {
		p.dictionaries.Delete(dictionary.filed)
		p.chosen = slices.DeleteFunc(p.chosen, func(f *filing) bool { return f == dictionary.filed })
		dictionary.filed = nil
	}
}

const (
	// neighbours is how many dictionaries are tried on each side of a name. A family may have several, as for pending and running Pods.
	neighbours = 2
	// favourites is how many of a collection's lately chosen dictionaries are tried after those, and maxChosen bounds them in all collections.
	favourites, maxChosen = 4, 32
)

// choose notes that a dictionary has served an object.
func (p *Packer) choose(dictionary *Base) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if dictionary.owner != p || dictionary.filed == nil {
		return
	}
	others := slices.DeleteFunc(p.chosen, func(f *filing) bool { return f == dictionary.filed })
	p.chosen = slices.Insert(others[:min(len(others), maxChosen-1)], 0, dictionary.filed)
}

// candidates returns the dictionaries to try for an object, the likeliest first. own is that of its former revision, or nil.
func (p *Packer) candidates(at Place, own *Base) []*Base {
	found := make([]*Base, 0, 1+2*neighbours+favourites)
	if own != nil {
		found = append(found, own)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dictionaries == nil {
		return found
	}
	here, near := filingOf(at), make([]*filing, 0, 2*neighbours+favourites)
	var left int
	visit := func(f *filing) bool {
		if f.collection != at.Collection {
			return false
		}
		near, left = append(near, f), left-1
		return left > 0
	}
	left = neighbours
	p.dictionaries.DescendLessOrEqual(here, visit)
	left = neighbours
	p.dictionaries.AscendGreaterOrEqual(here, visit)
	slices.SortStableFunc(near, func(a, b *filing) int { return sharedPrefix(b.name, here.name) - sharedPrefix(a.name, here.name) })
	left = favourites
	for _, f := range p.chosen {
		if left > 0 && f.collection == at.Collection && !slices.Contains(near, f) {
			near, left = append(near, f), left-1
		}
	}
	for _, f := range near {
		if f.dictionary != own {
			found = append(found, f.dictionary)
		}
	}
	return found
}

func sharedPrefix(a, b string) int { return commonPrefix([]byte(a), []byte(b)) }
