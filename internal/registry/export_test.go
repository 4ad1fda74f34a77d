package registry

import "github.com/keelson/keelson/internal/resource"

// ForgoFastPaths makes one resource's writes take the upstream libraries' paths.
func (reg *Registry) ForgoFastPaths(r *resource.Resource) error {
	tracker, err := r.FieldTracker(reg.level, reg.types, reg.fieldCache)
	if err == nil {
		tracker.Fast = nil
	}
	return err
}
