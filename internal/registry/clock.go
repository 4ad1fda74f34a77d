package registry

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// restamp moves to the server's clock the time that the field tracker, which
// reads the machine's, has given the request's entry in managedFields since began.
func (g *Registry) restamp(req *Request, obj Object, operation metav1.ManagedFieldsOperationType, began time.Time) {
	first, last, now := began.Unix(), time.Now().Unix(), metav1.NewTime(g.now())
	if first == last && last == now.Unix() {
		return
	}
	entries, manager := obj.GetManagedFields(), cmp.Or(req.manager(), "unknown")
	for i, e := range entries {
		if e.Manager == manager && e.Operation == operation && e.Subresource == req.Resource.Subresource &&
			first <= secondsOf(e) && secondsOf(e) <= last {
			entries[i].Time = &now
			slices.SortStableFunc(entries, func(a, b metav1.ManagedFieldsEntry) int {
				return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(secondsOf(a), secondsOf(b)), strings.Compare(a.Manager, b.Manager),
					strings.Compare(a.APIVersion, b.APIVersion), strings.Compare(a.Subresource, b.Subresource))
			})
			obj.SetManagedFields(entries)
			return
		}
	}
}

func secondsOf(entry metav1.ManagedFieldsEntry) int64 {
	if entry.Time == nil {
		return 0
	}
	return entry.Time.Unix()
}
