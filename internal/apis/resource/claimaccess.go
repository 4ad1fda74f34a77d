package resource

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// permitStatus requires the permissions of the scheduler and of drivers for their parts of a claim's status, which is at f.
func permitStatus(f validation.Field, req *resource.Request, status, old resourcev1.ResourceClaimStatus) {
	verb := string(req.Verb)
	if !validation.Equal(status.Allocation, old.Allocation) || !validation.Equal(status.ReservedFor, old.ReservedFor) {
		refusal := require(req, authorizer.AttributesRecord{Verb: verb, Subresource: resourcev1.SubresourceBinding})
		if refusal != nil {
			f.Child("allocation").Forbidden(fmt.Sprintf(
				`changing status.allocation or status.reservedFor requires resource="resourceclaims/binding", verb="%s" permission: %v`, verb, refusal))
		}
	}
	if status.Allocation == nil {
		return // what drivers reported goes with the allocation, whoever releases it
	}
	verbs := []string{resourcev1.VerbPrefixArbitraryNode + verb}
	if runsOn(req.User, nodeOf(status.Allocation)) {
		verbs = slices.Insert(verbs, 0, resourcev1.VerbPrefixAssociatedNode+verb)
	}
	for _, driver := range changedDrivers(status.Devices, old.Devices) {
		if refusal := requireOfDriver(req, driver, verbs); refusal != nil {
			f.Child("devices").Forbidden(fmt.Sprintf(
				`changing status.devices requires resource="resourceclaims/driver", verb="%v" permission: %v`, verbs, refusal))
		}
	}
}

// requireOfDriver returns the first refusal, unless one of the verbs is allowed.
func requireOfDriver(req *resource.Request, driver string, verbs []string) (first error) {
	for _, verb := range verbs {
		refusal := require(req, authorizer.AttributesRecord{
			Verb: verb, Subresource: resourcev1.SubresourceDriver, Namespace: req.Namespace, Name: driver,
		})
		if refusal == nil {
			return nil
		}
		if first == nil {
			first = refusal
		}
	}
	return first
}

func require(req *resource.Request, a authorizer.AttributesRecord) error {
	r := req.Resource
	a.User, a.ResourceRequest = req.User, true
	a.APIGroup, a.APIVersion, a.Resource = r.GroupVersion.Group, r.GroupVersion.Version, r.Plural
	return req.Registry.Authorizer().Require(req.Context, a)
}

// changedDrivers returns, in order, the drivers of the devices whose status was added, changed or removed.
func changedDrivers(devices, old []resourcev1.AllocatedDeviceStatus) []string {
	before := map[deviceID]resourcev1.AllocatedDeviceStatus{}
	for _, device := range old {
		before[reportedDevice(device)] = device
	}
	drivers := sets.New[string]()
	for _, device := range devices {
		id := reportedDevice(device)
		if was, found := before[id]; !found || !validation.Equal(device, was) {
			drivers.Insert(id.Driver)
		}
		delete(before, id)
	}
	for id := range before {
		drivers.Insert(id.Driver)
	}
	return sets.List(drivers)
}

// nodeOf returns the one node that an allocation names, or "".
func nodeOf(allocation *resourcev1.AllocationResult) string {
	selector := allocation.NodeSelector
	if selector == nil || len(selector.NodeSelectorTerms) != 1 {
		return ""
	}
	term := selector.NodeSelectorTerms[0]
	if len(term.MatchExpressions) != 0 || len(term.MatchFields) != 1 {
		return ""
	}
	match := term.MatchFields[0]
	if match.Key != metav1.ObjectNameField || match.Operator != corev1.NodeSelectorOpIn || len(match.Values) != 1 {
		return ""
	}
	return match.Values[0]
}

// runsOn reports whether a user is a service account whose token is bound to a node.
func runsOn(who user.Info, node string) bool {
	_, _, err := serviceaccount.SplitUsername(who.GetName())
	return err == nil && node != "" && slices.Equal(who.GetExtra()[serviceaccount.NodeNameKey], []string{node})
}

func permitAdminRequests(f validation.Field, req *resource.Request, spec resourcev1.ResourceClaimSpec) {
	for i, request := range spec.Devices.Requests {
		if request.Exactly != nil && ptr.Deref(request.Exactly.AdminAccess, false) {
			permitAdminAccess(f.Child("spec", "devices", "requests").Index(i), req)
			return
		}
	}
}

func permitAdminResults(f validation.Field, req *resource.Request, c, old claim) {
	if validation.Equal(results(c), results(old)) {
		return
	}
	for i, result := range results(c) {
		if ptr.Deref(result.AdminAccess, false) {
			permitAdminAccess(f.Child("status", "allocation", "devices", "results").Index(i), req)
			return
		}
	}
}

// permitAdminAccess requires that the namespace is labelled as one for administrators.
func permitAdminAccess(f validation.Field, req *resource.Request) {
	f = f.Child("adminAccess")
	namespace, err := client.For[*corev1.Namespace](req.Registry).Get(req.Context, "", req.Namespace)
	if err != nil {
		f.Add(field.InternalError(f.Path(), err))
	} else if namespace.Labels[resourcev1.DRAAdminNamespaceLabelKey] != "true" {
		f.Forbidden("admin access to devices requires the `" + resourcev1.DRAAdminNamespaceLabelKey + ": true` label on the containing namespace")
	}
}
