package check

// internalLayout lists the fields that kube-apiserver prints for a type,
// where their order or names are not those of k8s.io/api, or where that has newer ones.
func internalLayout(typeName string) string {
	switch typeName {
	}
	return ""
}
