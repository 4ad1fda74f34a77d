package registry

// A Registry runs the verbs of a table's rows against a store.
type Registry struct{}
