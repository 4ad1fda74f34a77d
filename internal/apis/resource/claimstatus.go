package resource

import (
	"slices"

	"github.com/google/uuid"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

// A deviceID names a device, or a share of one.
type deviceID struct{ Driver, Pool, Device, ShareID string }

// MarshalJSON spells any device as messages do, which is without its names.
func (deviceID) MarshalJSON() ([]byte, error) {
	return []byte(`{"Driver":{},"Pool":{},"Device":{},"ShareID":{}}`), nil
}

func reportedDevice(s resourcev1.AllocatedDeviceStatus) deviceID {
	return deviceID{s.Driver, s.Pool, s.Device, ptr.Deref(s.ShareID, "")}
}

func (d deviceID) validate(f validation.Field) {
	validateDriverName(f.Child("driver"), d.Driver)
	validatePoolName(f.Child("pool"), d.Pool)
	f.Child("device").DNSLabel(d.Device)
}

func results(c claim) []resourcev1.DeviceRequestAllocationResult {
	if c.Status.Allocation == nil {
		return nil
	}
	return c.Status.Allocation.Devices.Results
}

func allocatedDevices(c claim) map[deviceID]bool {
	devices := map[deviceID]bool{}
	for _, result := range results(c) {
		devices[deviceID{result.Driver, result.Pool, result.Device, string(ptr.Deref(result.ShareID, ""))}] = true
	}
	return devices
}

// prepareClaimStatus also drops what drivers have reported about the devices that the claim gives up.
func prepareClaimStatus(req *resource.Request, c, old claim) {
	c.Spec = old.Spec
	metav1.ResetObjectMetaForStatus(c, old)
	before, after := allocatedDevices(old), allocatedDevices(c)
	c.Status.Devices = slices.DeleteFunc(c.Status.Devices, func(s resourcev1.AllocatedDeviceStatus) bool {
		return before[reportedDevice(s)] && !after[reportedDevice(s)]
	})
	// Shares are gated off, but only after they have had their part in the above.
	if req.Level().EnabledFor("DRAConsumableCapacity", old) {
		return
	}
	for i := range results(c) {
		results(c)[i].ShareID = nil
	}
	for i := range c.Status.Devices {
		c.Status.Devices[i].ShareID = nil
	}
}

func validateClaimStatus(f validation.Field, c, old claim) {
	f.StrictMetaUpdate(c, old)
	f = f.Child("status")
	reserved := f.Child("reservedFor")
	distinct(reserved, c.Status.ReservedFor, resourcev1.ResourceClaimReservedForMaxSize, "uid",
		func(r resourcev1.ResourceClaimConsumerReference) types.UID { return r.UID },
		func(f validation.Field, r resourcev1.ResourceClaimConsumerReference) {
			f.Child("resource").Present(r.Resource)
			f.Child("name").Present(r.Name)
			f.Child("uid").Present(string(r.UID))
		})
	allocated := allocatedDevices(c)
	distinct(f.Child("devices"), c.Status.Devices, unlimited, "deviceID", reportedDevice,
		func(f validation.Field, s resourcev1.AllocatedDeviceStatus) { validateDeviceStatus(f, s, allocated) })

	isNew := func(r resourcev1.ResourceClaimConsumerReference) bool {
		return !slices.Contains(old.Status.ReservedFor, r)
	}
	switch {
	case len(c.Status.ReservedFor) > 0 && c.Status.Allocation == nil:
		reserved.Forbidden("may not be specified when `allocated` is not set")
	case c.DeletionTimestamp != nil && slices.ContainsFunc(c.Status.ReservedFor, isNew):
		reserved.Forbidden("new entries may not be added while `deallocationRequested` or `deletionTimestamp` are set")
	}
	switch allocation := c.Status.Allocation; {
	case allocation != nil && old.Status.Allocation != nil:
		f.Child("allocation").ImmutableInternal(allocation, old.Status.Allocation)
	case allocation != nil:
		namesIn(c.Spec).validateAllocation(f.Child("allocation"), allocation)
	}
}

func (n requestNames) validateAllocation(f validation.Field, allocation *resourcev1.AllocationResult) {
	each(f.Child("devices", "results"), allocation.Devices.Results, resourcev1.AllocationResultsMaxSize,
		func(f validation.Field, result resourcev1.DeviceRequestAllocationResult) {
			n.validateReference(f.Child("request"), result.Request)
			deviceID{Driver: result.Driver, Pool: result.Pool, Device: result.Device}.validate(f)
			validateBindingConditions(f, result.BindingConditions, result.BindingFailureConditions)
			if result.ShareID != nil {
				validateShareID(f.Child("shareID"), string(*result.ShareID))
			}
		})
	// The class and the claim can each give the most that they are allowed.
	each(f.Child("devices", "config"), allocation.Devices.Config, 2*resourcev1.DeviceConfigMaxSize,
		func(f validation.Field, config resourcev1.DeviceAllocationConfiguration) {
			if source := f.Child("source"); source.Present(string(config.Source)) {
				validation.OneOf(source, config.Source, resourcev1.AllocationConfigSourceClaim, resourcev1.AllocationConfigSourceClass)
			}
			n.validateReferences(f, config.Requests)
			fresh.validateConfiguration(f, config.DeviceConfiguration)
		})
	if allocation.NodeSelector != nil {
		f.Child("nodeSelector").NodeSelector(allocation.NodeSelector)
	}
}

func validateShareID(f validation.Field, id string) {
	parsed, err := uuid.Parse(id)
	if err != nil {
		f.Invalid(id, "error validating uid: "+err.Error())
	} else if parsed.String() != id {
		f.Invalid(id, "uid must be in RFC 4122 normalized form, `xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx` with lowercase hexadecimal characters")
	}
}

func validateDeviceStatus(f validation.Field, s resourcev1.AllocatedDeviceStatus, allocated map[deviceID]bool) {
	id := reportedDevice(s)
	id.validate(f)
	if s.ShareID != nil {
		validateShareID(f.Child("shareID"), *s.ShareID)
	}
	if !allocated[id] {
		f.Invalid(id, "must be an allocated device in the claim")
	}
	f.Child("conditions").MaxItems(len(s.Conditions), resourcev1.AllocatedDeviceStatusMaxConditions)
	f.Child("conditions").Conditions(s.Conditions)
	if s.Data != nil && len(s.Data.Raw) > 0 {
		fresh.validateJSONObject(f.Child("data"), *s.Data, resourcev1.AllocatedDeviceStatusDataMaxLength)
	}
	if network := s.NetworkData; network != nil {
		f = f.Child("networkData")
		f.Child("interfaceName").MaxLength(network.InterfaceName, resourcev1.NetworkDeviceDataInterfaceNameMaxLength)
		f.Child("hardwareAddress").MaxLength(network.HardwareAddress, resourcev1.NetworkDeviceDataHardwareAddressMaxLength)
		distinct(f.Child("ips"), network.IPs, resourcev1.NetworkDeviceDataMaxIPs, "", itself, func(f validation.Field, ip string) {
			f.Add(utilvalidation.IsValidInterfaceAddress(f.Path(), ip)...)
		})
	}
}
