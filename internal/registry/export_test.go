package registry

import "github.com/keelson/keelson/internal/resource"

// ForgoQuickPaths makes a resource's writes take the upstream libraries' paths.
func (reg *Registry) ForgoQuickPaths(r *resource.Resource) error {
	tracker, err := r.FieldTracker(reg.types, reg.fieldCache)
	if err == nil {
		tracker.Fast = nil
	}
	return err
}
