package plugins

import (
	"slices"

	"github.com/keelson/keelson/internal/admission"
	"github.com/keelson/keelson/internal/level"
)

// A listing is one of kube-apiserver's plugins.
type listing struct {
	name        string
	onByDefault bool
	make        func(inputs) admission.Plugin
}

// firstConfigurable is the first of the plugins that API objects configure.
const firstConfigurable = "MutatingAdmissionPolicy"

// inert is a plugin that admits everything, as those do whose feature is off.
func inert(inputs) admission.Plugin { return admission.Plugin{} }

// gated returns a plugin that is inert while a gate is off. Its name is known either way.
func gated(gate level.Gate, plugin func(inputs) admission.Plugin) func(inputs) admission.Plugin {
	return func(in inputs) admission.Plugin {
		if !in.Registry.Level().Enabled(gate) {
			return inert(in)
		}
		return plugin(in)
	}
}

// plugins lists the plugins that kube-apiserver has at a level, in the order in which they run.
func plugins(config Config, l level.Level) []listing {
	spans := map[string]level.Span{
		"NodeDeclaredFeatureValidator": {Since: 35},
		"PodGroupProtection":           {Since: 36},
		"PodResizeValidator":           {Since: 36},
		"PodGroupWorkloadExists":       {Since: 36, Until: 36},
		"JobValidation":                {Since: 36, Until: 36},
	}
	return slices.DeleteFunc(pluginsOfAllLevels(config), func(p listing) bool { return !l.Has(spans[p.name]) })
}

func pluginsOfAllLevels(config Config) []listing {
	const on, off = true, false
	return []listing{
		{"AlwaysAdmit", off, inert},
		{"NamespaceAutoProvision", off, namespaceAutoProvision},
		{"NamespaceLifecycle", on, namespaceLifecycle},
		{"NamespaceExists", off, namespaceExists},
		{"LimitPodHardAntiAffinityTopology", off, limitPodHardAntiAffinityTopology},
		{"LimitRanger", on, limitRanger},
		{"ServiceAccount", on, serviceAccount},
		{"NodeRestriction", config.RestrictNodes, nodeRestriction},
		{"TaintNodesByCondition", on, taintNodesByCondition},
		{"AlwaysPullImages", off, alwaysPullImages},
		{"ImagePolicyWebhook", off, imagePolicyWebhook},
		{"PodSecurity", on, podSecurity},
		{"PodNodeSelector", off, podNodeSelector},
		{"Priority", on, priority},
		{"DefaultTolerationSeconds", on, defaultTolerationSeconds},
		{"PodTolerationRestriction", off, podTolerationRestriction},
		{"EventRateLimit", off, eventRateLimit},
		{"ExtendedResourceToleration", off, extendedResourceToleration},
		{"DefaultStorageClass", on, defaultStorageClass},
		{"StorageObjectInUseProtection", on, storageObjectInUseProtection},
		{"PodGroupProtection", on, inert},
		{"OwnerReferencesPermissionEnforcement", off, ownerReferencesPermissionEnforcement},
		{"PersistentVolumeClaimResize", on, persistentVolumeClaimResize},
		{"RuntimeClass", on, runtimeClass},
		{"CertificateApproval", on, certificateApproval},
		{"CertificateSigning", on, certificateSigning},
		{"ClusterTrustBundleAttest", on, gated("ClusterTrustBundle", clusterTrustBundleAttest)},
		{"CertificateSubjectRestriction", on, certificateSubjectRestriction},
		{"DefaultIngressClass", on, defaultIngressClass},
		{"DenyServiceExternalIPs", off, denyServiceExternalIPs},
		{"PodTopologyLabels", on, gated("PodTopologyLabelsAdmission", podTopologyLabels)},
		{"PodGroupWorkloadExists", on, inert},
		{"NodeDeclaredFeatureValidator", on, gated("NodeDeclaredFeatures", nodeDeclaredFeatureValidator)},
		{"JobValidation", on, inert},
		{"PodResizeValidator", on, podResizeValidator},
		{firstConfigurable, on, gated("MutatingAdmissionPolicy", mutatingPolicies)},
		{"MutatingAdmissionWebhook", on, mutatingWebhooks},
		{"ValidatingAdmissionPolicy", on, validatingPolicies},
		{"ValidatingAdmissionWebhook", on, validatingWebhooks},
		{"ResourceQuota", on, resourceQuota},
		{"AlwaysDeny", off, alwaysDeny},
	}
}
