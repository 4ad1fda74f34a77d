// Package level holds the level of the Kubernetes API that Keelson serves, and how
// the Go types that it links, which are newer, depart from that level.
//
// A field that was added later is an unknown field: package codec hides it.
// A field that the level has, behind a gate that is off, is dropped: see [DropGated].
package level

// The release of Kubernetes whose API is served.
const (
	Major = 1
	Minor = 34
	Patch = 3
)
