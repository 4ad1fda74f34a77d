package plugins

import "github.com/keelson/keelson/internal/admission"

// A listing is one of kube-apiserver's plugins. make is nil if keelson does not implement it.
type listing struct {
	name        string
	onByDefault bool
	make        func(inputs) admission.Plugin
}

// firstConfigurable is the first of the plugins that API objects configure.
const firstConfigurable = "MutatingAdmissionPolicy"

// inert is a plugin that admits everything, as those do whose feature is gated off at the API level.
func inert(inputs) admission.Plugin { return admission.Plugin{} }

// plugins lists all of kube-apiserver's plugins, in the order in which they run.
func plugins(config Config) []listing {
	const on, off = true, false
	return []listing{
		{"AlwaysAdmit", off, inert},
		{"NamespaceAutoProvision", off, namespaceAutoProvision},
		{"NamespaceLifecycle", on, namespaceLifecycle},
		{"NamespaceExists", off, namespaceExists},
		{"LimitPodHardAntiAffinityTopology", off, nil},
		{"LimitRanger", on, limitRanger},
		{"ServiceAccount", on, serviceAccount},
		{"NodeRestriction", config.RestrictNodes, nodeRestriction},
		{"TaintNodesByCondition", on, taintNodesByCondition},
		{"AlwaysPullImages", off, alwaysPullImages},
		{"ImagePolicyWebhook", off, nil},
		{"PodSecurity", on, podSecurity},
		{"PodNodeSelector", off, podNodeSelector},
		{"Priority", on, priority},
		{"DefaultTolerationSeconds", on, defaultTolerationSeconds},
		{"PodTolerationRestriction", off, nil},
		{"EventRateLimit", off, nil},
		{"ExtendedResourceToleration", off, nil},
		{"DefaultStorageClass", on, defaultStorageClass},
		{"StorageObjectInUseProtection", on, storageObjectInUseProtection},
		{"OwnerReferencesPermissionEnforcement", off, ownerReferencesPermissionEnforcement},
		{"PersistentVolumeClaimResize", on, persistentVolumeClaimResize},
		{"RuntimeClass", on, runtimeClass},
		{"CertificateApproval", on, certificateApproval},
		{"CertificateSigning", on, certificateSigning},
		{"ClusterTrustBundleAttest", on, inert},
		{"CertificateSubjectRestriction", on, certificateSubjectRestriction},
		{"DefaultIngressClass", on, defaultIngressClass},
		{"DenyServiceExternalIPs", off, denyServiceExternalIPs},
		{"PodTopologyLabels", on, inert},
		{firstConfigurable, on, inert},
		{"MutatingAdmissionWebhook", on, mutatingWebhooks},
		{"ValidatingAdmissionPolicy", on, validatingPolicies},
		{"ValidatingAdmissionWebhook", on, validatingWebhooks},
		{"ResourceQuota", on, resourceQuota},
		{"AlwaysDeny", off, alwaysDeny},
	}
}
