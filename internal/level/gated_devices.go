package level

import (
	resourcev1 "k8s.io/api/resource/v1"
)

// gatedDeviceFields lists the fields of resource.k8s.io that are dropped while their gates are off.
func gatedDeviceFields() []gatedField {
	return []gatedField{
		gated[resourcev1.AllocationResult]("AllocationTimestamp", "DRADeviceBindingConditions"),
		gated[resourcev1.AllocationResult]("AllocationTimestamp", "DRAResourceClaimDeviceStatus"),
		gated[resourcev1.DeviceAttribute]("BoolValues", "DRAListTypeAttributes"),
		gated[resourcev1.DeviceAttribute]("IntValues", "DRAListTypeAttributes"),
		gated[resourcev1.DeviceAttribute]("StringValues", "DRAListTypeAttributes"),
		gated[resourcev1.DeviceAttribute]("VersionValues", "DRAListTypeAttributes"),
		gated[resourcev1.DeviceCapacity]("RequestPolicy", "DRAConsumableCapacity"),
		gated[resourcev1.DeviceClassSpec]("ExtendedResourceName", "DRAExtendedResource"),
		gated[resourcev1.DeviceCounterConsumption]("CompatibilityGroups", "DRADeviceCompatibilityGroups"),
		gated[resourcev1.DeviceRequestAllocationResult]("AdminAccess", "DRAAdminAccess"),
		gated[resourcev1.DeviceRequestAllocationResult]("BindingConditions", "DRADeviceBindingConditions"),
		gated[resourcev1.DeviceRequestAllocationResult]("BindingConditions", "DRAResourceClaimDeviceStatus"),
		gated[resourcev1.DeviceRequestAllocationResult]("BindingFailureConditions", "DRADeviceBindingConditions"),
		gated[resourcev1.DeviceRequestAllocationResult]("BindingFailureConditions", "DRAResourceClaimDeviceStatus"),
		gated[resourcev1.DeviceRequestAllocationResult]("ConsumedCapacity", "DRAConsumableCapacity"),
		gated[resourcev1.DeviceRequestAllocationResult]("SkipNodeOperations", "DRAOptionalNodeOperations"),
		gated[resourcev1.DeviceRequest]("FirstAvailable", "DRAPrioritizedList"),
		gated[resourcev1.DeviceSubRequest]("Capacity", "DRAConsumableCapacity"),
		gated[resourcev1.DeviceSubRequest]("DerivedAttributes", "DRADerivedAttributes"),
		gated[resourcev1.Device]("AllNodes", "DRAPartitionableDevices"),
		gated[resourcev1.Device]("AllowMultipleAllocations", "DRAConsumableCapacity"),
		gated[resourcev1.Device]("BindingConditions", "DRADeviceBindingConditions"),
		gated[resourcev1.Device]("BindingConditions", "DRAResourceClaimDeviceStatus"),
		gated[resourcev1.Device]("BindingFailureConditions", "DRADeviceBindingConditions"),
		gated[resourcev1.Device]("BindingFailureConditions", "DRAResourceClaimDeviceStatus"),
		gated[resourcev1.Device]("BindsToNode", "DRADeviceBindingConditions"),
		gated[resourcev1.Device]("BindsToNode", "DRAResourceClaimDeviceStatus"),
		gated[resourcev1.Device]("ConsumesCounters", "DRAPartitionableDevices"),
		gated[resourcev1.Device]("NodeAllocatableResources", "DRANodeAllocatableResources"),
		gated[resourcev1.Device]("NodeName", "DRAPartitionableDevices"),
		gated[resourcev1.Device]("NodeSelector", "DRAPartitionableDevices"),
		gated[resourcev1.Device]("Taints", "DRADeviceTaints"),
		gated[resourcev1.ExactDeviceRequest]("AdminAccess", "DRAAdminAccess"),
		gated[resourcev1.ExactDeviceRequest]("Capacity", "DRAConsumableCapacity"),
		gated[resourcev1.ExactDeviceRequest]("DerivedAttributes", "DRADerivedAttributes"),
		gated[resourcev1.ResourceClaimStatus]("Devices", "DRAResourceClaimDeviceStatus"),
		gated[resourcev1.ResourceSliceSpec]("PartitionTypeAttribute", "DRAPartitionableDevicesType"),
		gated[resourcev1.ResourceSliceSpec]("PerDeviceNodeSelection", "DRAPartitionableDevices"),
		gated[resourcev1.ResourceSliceSpec]("SharedCounters", "DRAPartitionableDevices"),
		gated[resourcev1.ResourceSliceSpec]("SkipNodeOperations", "DRAOptionalNodeOperations"),
	}
}

// tellingDeviceFields lists the fields that DropGated leaves alone, but that show that an object uses their gate.
func tellingDeviceFields() []gatedField {
	return []gatedField{
		gated[resourcev1.AllocatedDeviceStatus]("ShareID", "DRAConsumableCapacity"),
		gated[resourcev1.DeviceConstraint]("DistinctAttribute", "DRAConsumableCapacity"),
		gated[resourcev1.DeviceRequestAllocationResult]("ShareID", "DRAConsumableCapacity"),
		gated[resourcev1.DeviceSubRequest]("Tolerations", "DRADeviceTaints"),
		gated[resourcev1.ExactDeviceRequest]("Tolerations", "DRADeviceTaints"),
	}
}
