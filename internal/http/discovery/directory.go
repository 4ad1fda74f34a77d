package discovery

import (
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/resource"
)

// A Directory is an immutable list of the groups that discovery shows, whoever serves them.
type Directory struct {
	// Groups are in the order of aggregated discovery, and Legacy has the same in that of the older form.
	Groups, Legacy []*Group
}

// A Group is the versions of one API group, the preferred first.
type Group struct {
	Name     string
	Versions []Listing
}

// A Listing is a group version that this server serves, or an extension server does. With neither it is stale.
type Listing struct {
	GroupVersion schema.GroupVersion
	Local        *resource.Version
	Remote       *apidiscoveryv2.APIVersionDiscovery
}

// A Source says what discovery lists.
type Source interface {
	// Directory must return the same one until something in it changes.
	Directory() *Directory
	// Group returns one of the directory's groups, or nil.
	Group(name string) *Group
}

func localGroup(group *resource.Group) *Group {
	listed := &Group{Name: group.Name}
	for _, version := range group.Versions {
		listed.Versions = append(listed.Versions, Listing{GroupVersion: version.GroupVersion, Local: version})
	}
	return listed
}

// documents returns the present directory, and the documents made of it so far.
func (h *Index) documents() *documents {
	known, current := h.cached.Load(), h.source.Directory()
	if known != nil && known.directory == current {
		return known
	}
	next := &documents{directory: current}
	h.cached.Store(next)
	return next
}
