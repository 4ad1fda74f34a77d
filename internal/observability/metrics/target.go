package metrics

// A Target is what a request asks for, in the labels of the request series.
type Target struct {
	Component, Group, Resource, Scope, Subresource, Verb, Version string
}

func targetLabels(more ...string) []string {
	return append([]string{"component", "group", "resource", "scope", "subresource", "verb", "version"}, more...)
}

func (t Target) values(more ...string) []string {
	return append([]string{t.Component, t.Group, t.Resource, t.Scope, t.Subresource, t.Verb, t.Version}, more...)
}
