package registry

// ForgoQuickPaths makes a row's writes take the stock libraries' paths.
func (reg *Registry) ForgoQuickPaths(r *Resource) error {
	tracker, err := reg.trackerOf(r)
	if err == nil {
		tracker.fast = nil
	}
	return err
}
