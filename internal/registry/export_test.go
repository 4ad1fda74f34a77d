package registry

// ForgoQuickPaths makes a row's writes take the stock libraries' paths.
func (g *Registry) ForgoQuickPaths(r *Resource) error {
	tracker, err := g.trackerOf(r)
	if err == nil {
		tracker.quick = nil
	}
	return err
}
