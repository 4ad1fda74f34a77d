package admission

// A listing is one of the reference's plugins. make is nil if keelson does not implement it.
type listing struct {
	name        string
	onByDefault bool
	make        func(Config) Plugin
}

// plugins lists all of the reference's plugins, in the order in which they run.
func plugins() []listing {
	const on, off = true, false
	return []listing{
		{"AlwaysAdmit", off, nil},
		{"NamespaceAutoProvision", off, nil},
		{"NamespaceLifecycle", on, namespaceLifecycle},
		{"NamespaceExists", off, nil},
		{"LimitPodHardAntiAffinityTopology", off, nil},
		{"LimitRanger", on, limitRanger},
		{"ServiceAccount", on, serviceAccount},
		{"NodeRestriction", off, nil},
		{"TaintNodesByCondition", on, taintNodesByCondition},
		{"AlwaysPullImages", off, nil},
		{"ImagePolicyWebhook", off, nil},
		{"PodSecurity", on, nil},
		{"PodNodeSelector", off, nil},
		{"Priority", on, priority},
		{"DefaultTolerationSeconds", on, defaultTolerationSeconds},
		{"PodTolerationRestriction", off, nil},
		{"EventRateLimit", off, nil},
		{"ExtendedResourceToleration", off, nil},
		{"DefaultStorageClass", on, defaultStorageClass},
		{"StorageObjectInUseProtection", on, storageObjectInUseProtection},
		{"OwnerReferencesPermissionEnforcement", off, nil},
		{"PersistentVolumeClaimResize", on, persistentVolumeClaimResize},
		{"RuntimeClass", on, runtimeClass},
		{"CertificateApproval", on, certificateApproval},
		{"CertificateSigning", on, certificateSigning},
		{"ClusterTrustBundleAttest", on, nil},
		{"CertificateSubjectRestriction", on, certificateSubjectRestriction},
		{"DefaultIngressClass", on, defaultIngressClass},
		{"DenyServiceExternalIPs", off, nil},
		{"PodTopologyLabels", on, nil},
		{"MutatingAdmissionPolicy", on, nil},
		{"MutatingAdmissionWebhook", on, mutatingWebhooks},
		{"ValidatingAdmissionPolicy", on, nil},
		{"ValidatingAdmissionWebhook", on, validatingWebhooks},
		{"ResourceQuota", on, nil},
		{"AlwaysDeny", off, nil},
	}
}
