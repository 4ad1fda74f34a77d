package testmode

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/keelson/keelson/internal/apis/apiregistration"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// A Match selects requests. An empty field matches anything.
type Match struct {
	Verbs     []string `json:"verbs,omitempty"`
	User      string   `json:"user,omitempty"`
	Group     string   `json:"group,omitempty"`
	Resource  string   `json:"resource,omitempty"`
	Namespace string   `json:"namespace,omitempty"`
	Name      string   `json:"name,omitempty"`
}

// Writes returns the verbs that can change something.
func Writes() []string { return []string{"create", "update", "patch", "delete", "deletecollection"} }

func allVerbs() []string { return append(Writes(), "get", "list", "watch") }

func fits(wanted, actual string) bool { return wanted == "" || wanted == actual }

func (m Match) takes(verb string) bool { return len(m.Verbs) == 0 || slices.Contains(m.Verbs, verb) }

func (m Match) selects(r Request) bool {
	return m.takes(r.Verb) && fits(m.User, r.User) && fits(m.Group, r.Group) &&
		fits(m.Resource, r.Resource) && fits(m.Namespace, r.Namespace) && fits(m.Name, r.Name)
}

// errNotServed marks a match that would hold if the right CustomResourceDefinition were installed.
var errNotServed = errors.New("is not served")

// check returns why no request can match, or nil if one could.
func (c *Controls) check(m Match) error {
	if err := m.checkVerbs(); err != nil {
		return err
	}
	switch {
	case slices.Contains([]string{m.User, m.Group, m.Resource, m.Namespace, m.Name}, "*"):
		return errors.New(`Match has "*", which is no wildcard here: an empty field matches anything`)
	case strings.Contains(m.Name, "/"):
		return fmt.Errorf("Match.Name is %q: give the name alone, and the namespace in Match.Namespace", m.Name)
	case m.Namespace != "" && len(validation.IsDNS1123Label(m.Namespace)) > 0:
		return fmt.Errorf("Match.Namespace is %q, which no namespace can be called", m.Namespace)
	case m.Name != "" && slices.Equal(m.Verbs, []string{"deletecollection"}):
		return errors.New(`Match.Name is set, and a deletecollection has no name: did you mean the verb "delete"?`)
	}
	if meant := c.needs.userLike(m.User); meant != "" {
		return fmt.Errorf("Match.User is %q, who has made no request: did you mean %q?", m.User, meant)
	}
	if m.Group == "" && m.Resource == "" {
		return nil
	}
	return c.checkResource(m)
}

func (m Match) checkVerbs() error {
	synonyms := map[string]string{"post": "create", "put": "update", "replace": "update", "apply": "patch", "read": "get", "deleteallof": "deletecollection"}
	for _, verb := range m.Verbs {
		if slices.Contains(allVerbs(), verb) {
			continue
		}
		meant := synonyms[strings.ToLower(verb)]
		if meant == "" {
			meant = closest(verb, allVerbs())
		}
		return fmt.Errorf("Match.Verbs has %q: choose among %s%s", verb, strings.Join(allVerbs(), ", "), suggestion(meant))
	}
	return nil
}

func (c *Controls) checkResource(m Match) error {
	var all, inGroup []*resource.Resource
	groups := map[string]bool{}
	for _, group := range c.plane.Registry().Served().Groups {
		groups[group.Name] = true
		for _, version := range group.Versions {
			for _, r := range version.Resources {
				all = append(append(all, r), r.Subresources...)
			}
		}
	}
	for _, r := range all {
		if fits(m.Group, r.Main().GroupVersion.Group) {
			inGroup = append(inGroup, r)
		}
	}
	named := slices.DeleteFunc(slices.Clone(inGroup), func(r *resource.Resource) bool { return !fits(m.Resource, r.Path()) })
	if len(named) > 0 {
		return checkServed(m, named)
	}
	if c.record.hasSeen(m) {
		return nil
	}

	group, _, hasVersion := strings.Cut(m.Group, "/")
	extensions := c.extensionGroups()
	switch {
	case slices.Contains([]string{"core", "v1"}, strings.ToLower(group)):
		return fmt.Errorf("Match.Group is %q, and the core group has no name: leave it empty", m.Group)
	case hasVersion:
		return fmt.Errorf("Match.Group is %q: it takes no version%s", m.Group, suggestion(group))
	case slices.Contains(extensions, m.Group):
		return nil
	case len(inGroup) == 0:
		return fmt.Errorf("Match.Group is %q, which %w%s", m.Group, errNotServed, suggestion(closestGroup(m.Group, slices.Sorted(maps.Keys(groups)))))
	}
	if meant := aliasOf(m.Resource, inGroup); meant != "" {
		return fmt.Errorf("Match.Resource is %q: it must be a plural in lower case, without its group%s", m.Resource, suggestion(meant))
	}
	if m.Resource != strings.ToLower(m.Resource) || strings.Contains(m.Resource, ".") {
		return fmt.Errorf("Match.Resource is %q: it must be a plural in lower case, without its group, such as deployments", m.Resource)
	}
	var paths []string
	for _, r := range all {
		if r.Path() == m.Resource {
			home := r.Main().GroupVersion.Group
			return fmt.Errorf("Match.Resource is %q, which %w in the group %q: did you mean Match.Group %q?", m.Resource, errNotServed, m.Group, home)
		}
		paths = append(paths, r.Path())
	}
	meant := closest(m.Resource, paths)
	if meant == "" && m.Group == "" && len(extensions) > 0 {
		return nil // an extension server may have it
	}
	return fmt.Errorf("Match.Resource is %q, which %w%s", m.Resource, errNotServed, suggestion(meant))
}

// checkServed checks a match's scope and verbs against the resources that it names.
func checkServed(m Match, named []*resource.Resource) error {
	if m.Resource == "" {
		return nil
	}
	if m.Namespace != "" && !slices.ContainsFunc(named, func(r *resource.Resource) bool { return r.Main().Namespaced }) {
		return fmt.Errorf("Match.Namespace is set, and %s are in no namespace: leave it empty, or did you mean Match.Name?", m.Resource)
	}
	var verbs []string
	for _, r := range named {
		for _, verb := range r.Verbs {
			verbs = append(verbs, string(verb))
		}
	}
	if !slices.ContainsFunc(verbs, m.takes) {
		slices.Sort(verbs)
		return fmt.Errorf("Match.Verbs are %s, and %s takes only %s", strings.Join(m.Verbs, ", "), m.Resource, strings.Join(slices.Compact(verbs), ", "))
	}
	return nil
}

// extensionGroups returns the groups of extension servers, whose resources this server does not know.
func (c *Controls) extensionGroups() (groups []string) {
	services, _ := client.For[apiregistration.APIService](c.plane.Registry()).ListCached("") // it wrote them itself
	for _, service := range services {
		if service.Spec.Service != nil {
			groups = append(groups, service.Spec.Group)
		}
	}
	return groups
}

// aliasOf returns the resource that a word names in one of the other ways that kubectl takes, or "".
func aliasOf(word string, among []*resource.Resource) string {
	name, sub, nested := strings.Cut(strings.ToLower(word), "/")
	name, _, _ = strings.Cut(name, ".")
	for _, r := range among {
		main := r.Main()
		known := slices.Contains(main.ShortNames, name) || name == main.Plural || name == strings.ToLower(main.Kind)
		if known && r.Subresource == sub || nested && r.Parent == nil && name == r.GroupVersion.Group && sub == r.Plural {
			return r.Path()
		}
	}
	return ""
}

func closestGroup(word string, groups []string) string {
	for _, group := range groups {
		if strings.HasPrefix(group, strings.ToLower(word)+".") {
			return group
		}
	}
	return closest(word, groups)
}

// closest returns the candidate that the fewest slips of the hand, and at most two, would make a word of, or "".
func closest(word string, candidates []string) (best string) {
	least := 3
	for _, candidate := range candidates {
		if d := distance(strings.ToLower(word), candidate); d < least {
			best, least = candidate, d
		}
	}
	return best
}

// distance is Levenshtein's.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

func suggestion(meant string) string {
	if meant == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", meant)
}
