package aggregator

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/version"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/keelson/keelson/internal/apis/apiregistration"
	"github.com/keelson/keelson/internal/http/discovery"
	"github.com/keelson/keelson/internal/http/openapi"
	"github.com/keelson/keelson/internal/resource"
)

// merged is the server's own group versions together with those of the extension servers.
type merged struct {
	from       sources
	directory  *discovery.Directory
	extensions []openapi.Extension
}

// sources are all that a merge depends on.
type sources struct {
	set             *resource.Set
	snapshot        *snapshot
	documentChanges int64
}

// Directory returns what discovery lists. It returns the same one until something changes.
func (a *Aggregator) Directory() *discovery.Directory { return a.merge().directory }

// Group returns what discovery lists of one group, or nil. Unlike Directory, it looks at no other group.
func (a *Aggregator) Group(name string) *discovery.Group {
	var local []*resource.Group
	if group := a.Registry.Group(name); group != nil {
		local = append(local, group)
	}
	current := a.snapshot()
	groups := arrange(a.rank(current, current.services.In(name), local)).Groups
	if len(groups) == 0 {
		return nil
	}
	return groups[0]
}

// Extensions returns what the extension servers add to OpenAPI. The result must not be changed.
func (a *Aggregator) Extensions() []openapi.Extension { return a.merge().extensions }

func (a *Aggregator) merge() *merged {
	a.merging.Lock()
	defer a.merging.Unlock()
	from := sources{a.Registry.Served(), a.snapshot(), a.documentChanges.Load()}
	if a.merged != nil && a.merged.from == from {
		return a.merged
	}
	ranked := a.rank(from.snapshot, from.snapshot.services.All(), from.set.Groups)
	a.merged = &merged{from: from, directory: arrange(ranked)}
	for _, r := range ranked {
		if b := from.snapshot.backend(r.GroupVersion); b != nil {
			said := b.documents()
			a.merged.extensions = append(a.merged.extensions, openapi.Extension{GroupVersion: r.GroupVersion, V2: said.v2, V3URL: said.v3URL})
		}
	}
	return a.merged
}

// A rankedVersion is a group version that discovery lists, with its APIService's name and priority.
type rankedVersion struct {
	discovery.Listing
	name     string
	priority apiregistration.Priority
}

// rank returns the group versions of some APIServices and served groups, by their groups' priority.
// Those of custom resources come and go with their definitions, and do not wait for their APIServices to follow.
func (a *Aggregator) rank(current *snapshot, services iter.Seq[apiregistration.APIService], groups []*resource.Group) []rankedVersion {
	var ranked []rankedVersion
	fixed := a.Registry.BuiltIn()
	for service := range services {
		gv := apiregistration.GroupVersionOf(service)
		listing := discovery.Listing{GroupVersion: gv, Local: a.Registry.Version(gv)}
		if b := current.backend(gv); b != nil {
			listing.Local, listing.Remote = nil, b.documents().discovery
		} else if listing.Local == nil && service.Labels[apiregistration.ManagedLabel] != "" {
			continue
		}
		ranked = append(ranked, rankedVersion{listing, service.Name, apiregistration.PriorityIn(service)})
	}
	for _, group := range groups {
		for _, local := range group.Versions {
			// A fixed version whose APIService has been deleted is not listed, as in kube-apiserver.
			gv := local.GroupVersion
			if current.service(gv) == nil && (fixed.Version(gv) == nil || gv.Group == "" || gv == registrationv1.SchemeGroupVersion) {
				listing := discovery.Listing{GroupVersion: gv, Local: local}
				ranked = append(ranked, rankedVersion{listing, apiregistration.NameOf(gv), apiregistration.PriorityOf(gv)})
			}
		}
	}
	slices.SortFunc(ranked, func(a, b rankedVersion) int {
		return cmp.Or(cmp.Compare(b.priority.Group, a.priority.Group), strings.Compare(a.name, b.name))
	})
	return ranked
}

// arrange makes groups of ranked versions. A group has the highest priority of its versions.
func arrange(ranked []rankedVersion) *discovery.Directory {
	directory, groups, priority := &discovery.Directory{}, map[string]*discovery.Group{}, map[string]int32{}
	for _, r := range ranked {
		if name := r.GroupVersion.Group; groups[name] == nil {
			groups[name], priority[name] = &discovery.Group{Name: name}, r.priority.Group
			directory.Legacy = append(directory.Legacy, groups[name])
		}
	}
	for _, r := range slices.SortedFunc(slices.Values(ranked), func(a, b rankedVersion) int {
		return cmp.Or(cmp.Compare(b.priority.Version, a.priority.Version),
			version.CompareKubeAwareVersionStrings(b.GroupVersion.Version, a.GroupVersion.Version))
	}) {
		group := groups[r.GroupVersion.Group]
		group.Versions = append(group.Versions, r.Listing)
	}
	// The two forms of discovery break ties differently, and the legacy one begins with APIService's own group.
	directory.Groups = slices.SortedFunc(slices.Values(directory.Legacy), func(a, b *discovery.Group) int {
		return cmp.Or(cmp.Compare(priority[b.Name], priority[a.Name]), strings.Compare(a.Name, b.Name))
	})
	if i := slices.Index(directory.Legacy, groups[registrationv1.GroupName]); i > 0 {
		directory.Legacy = slices.Insert(slices.Delete(directory.Legacy, i, i+1), 0, groups[registrationv1.GroupName])
	}
	return directory
}
