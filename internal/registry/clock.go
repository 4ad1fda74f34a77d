package registry

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/encoding/fieldmanager"
	"github.com/keelson/keelson/internal/resource"
)

// useServerClock moves to the server's clock the time that the upstream field manager, which
// reads the machine's, has given the request's entry in managedFields since began.
func (reg *Registry) useServerClock(req *resource.Request, obj resource.Object, operation metav1.ManagedFieldsOperationType, began time.Time) {
	first, last, now := began.Unix(), time.Now().Unix(), metav1.NewTime(reg.now())
	if first == last && last == now.Unix() {
		return
	}
	entries, manager := obj.GetManagedFields(), cmp.Or(managerOf(req), "unknown")
	for i, e := range entries {
		if e.Manager == manager && e.Operation == operation && e.Subresource == req.Resource.Subresource &&
			first <= fieldmanager.SecondsOf(e) && fieldmanager.SecondsOf(e) <= last {
			entries[i].Time = &now
			obj.SetManagedFields(fieldmanager.Sorted(entries))
			return
		}
	}
}
