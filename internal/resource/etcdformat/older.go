package etcdformat

import (
	"cmp"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/resource"
)

// An object stays in the version in which it was last written, so an etcd may hold any that a release has ever stored.
// This file has the versions that decode as today's. reshaped.go has those that do not.

var eventsV1beta1 = schema.GroupVersion{Group: "events.k8s.io", Version: "v1beta1"}

// sameFields lists the kinds that earlier releases had in a version whose fields the served one has too.
func sameFields() map[string][]string {
	policies := []string{"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}
	return map[string][]string{
		"admissionregistration.k8s.io/v1alpha1": policies,
		"admissionregistration.k8s.io/v1beta1":  append(policies, "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"),
		"apiregistration.k8s.io/v1beta1":        {"APIService"},
		"apps/v1beta1":                          {"ControllerRevision", "StatefulSet"},
		"apps/v1beta2":                          {"ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"},
		"autoscaling/v2beta2":                   {"HorizontalPodAutoscaler"},
		"batch/v1beta1":                         {"CronJob"},
		"certificates.k8s.io/v1alpha1":          {"ClusterTrustBundle"},
		"certificates.k8s.io/v1beta1":           {"CertificateSigningRequest"},
		"coordination.k8s.io/v1beta1":           {"Lease"},
		"extensions/v1beta1":                    {"NetworkPolicy", "ReplicaSet"},
		"flowcontrol.apiserver.k8s.io/v1beta1":  {"FlowSchema"},
		"flowcontrol.apiserver.k8s.io/v1beta2":  {"FlowSchema"},
		"flowcontrol.apiserver.k8s.io/v1beta3":  {"FlowSchema", "PriorityLevelConfiguration"},
		"networking.k8s.io/v1beta1":             {"IngressClass", "IPAddress", "ServiceCIDR"},
		"node.k8s.io/v1beta1":                   {"RuntimeClass"},
		"policy/v1beta1":                        {"PodDisruptionBudget"},
		"rbac.authorization.k8s.io/v1beta1":     {"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"},
		"resource.k8s.io/v1alpha3":              {"DeviceTaintRule"},
		"scheduling.k8s.io/v1alpha1":            {"PriorityClass"},
		"scheduling.k8s.io/v1beta1":             {"PriorityClass"},
		"storage.k8s.io/v1alpha1":               {"CSIStorageCapacity", "VolumeAttachment", "VolumeAttributesClass"},
		"storage.k8s.io/v1beta1":                {"CSIDriver", "CSINode", "CSIStorageCapacity", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
	}
}

// keepOlderMeaning fills in the fields whose absence meant something else in the version in which an object was written.
func keepOlderMeaning(from schema.GroupVersion, obj resource.Object) {
	firstBeta := from.Version == "v1beta1"
	switch o := obj.(type) {
	case *admissionv1.MutatingWebhookConfiguration:
		for i := range o.Webhooks {
			w := &o.Webhooks[i]
			defaultBetaWebhook(&w.FailurePolicy, &w.MatchPolicy, &w.SideEffects, &w.TimeoutSeconds, &w.AdmissionReviewVersions)
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for i := range o.Webhooks {
			w := &o.Webhooks[i]
			defaultBetaWebhook(&w.FailurePolicy, &w.MatchPolicy, &w.SideEffects, &w.TimeoutSeconds, &w.AdmissionReviewVersions)
		}
	case *admissionv1.ValidatingAdmissionPolicyBinding:
		if o.Spec.ParamRef != nil && from.Version == "v1alpha1" {
			orDefault(&o.Spec.ParamRef.ParameterNotFoundAction, admissionv1.DenyAction)
		}
	case *appsv1.StatefulSet:
		if firstBeta {
			o.Spec.UpdateStrategy.Type = cmp.Or(o.Spec.UpdateStrategy.Type, appsv1.OnDeleteStatefulSetStrategyType)
			inheritLabels(&o.ObjectMeta, &o.Spec.Selector, &o.Spec.Template)
		}
	case *appsv1.ReplicaSet:
		if firstBeta {
			inheritLabels(&o.ObjectMeta, &o.Spec.Selector, &o.Spec.Template)
		}
	case *certificatesv1.CertificateSigningRequest:
		defaultBetaRequest(o)
	case *flowcontrolv1.PriorityLevelConfiguration:
		const preservesZero = "flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares"
		_, preserved := o.Annotations[preservesZero]
		delete(o.Annotations, preservesZero)
		if limited := o.Spec.Limited; limited != nil && !preserved && limited.NominalConcurrencyShares != nil && *limited.NominalConcurrencyShares == 0 {
			limited.NominalConcurrencyShares = nil
		}
	case *policyv1.PodDisruptionBudget:
		moveBudgetSelector(o.Spec.Selector)
	}
}

// moveBudgetSelector allows for an empty selector, which selected no Pod and now selects all. Each version says the other by a label that no Pod has.
func moveBudgetSelector(s *metav1.LabelSelector) {
	const label = "pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match"
	switch {
	case s == nil, len(s.MatchLabels) > 0, len(s.MatchExpressions) > 1:
	case len(s.MatchExpressions) == 0:
		s.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: label, Operator: metav1.LabelSelectorOpExists}}
	case s.MatchExpressions[0].Key == label && s.MatchExpressions[0].Operator == metav1.LabelSelectorOpDoesNotExist:
		s.MatchExpressions = nil
	}
}

func orDefault[T any](field **T, value T) {
	if *field == nil {
		*field = &value
	}
}

func defaultBetaWebhook(failure **admissionv1.FailurePolicyType, match **admissionv1.MatchPolicyType, effects **admissionv1.SideEffectClass, timeout **int32, versions *[]string) {
	orDefault(failure, admissionv1.Ignore)
	orDefault(match, admissionv1.Exact)
	orDefault(effects, admissionv1.SideEffectClassUnknown)
	orDefault(timeout, 30)
	if len(*versions) == 0 {
		*versions = []string{"v1beta1"}
	}
}

// inheritLabels gives a workload of the first betas its template's labels, for its own and as its selector, unless it has those.
func inheritLabels(meta *metav1.ObjectMeta, selector **metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	if template.Labels == nil {
		return
	}
	orDefault(selector, metav1.LabelSelector{MatchLabels: template.Labels})
	if len(meta.Labels) == 0 {
		meta.Labels = template.Labels
	}
}

func defaultBetaRequest(o *certificatesv1.CertificateSigningRequest) {
	if o.Spec.Usages == nil {
		o.Spec.Usages = []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment}
	}
	o.Spec.SignerName = cmp.Or(o.Spec.SignerName, "kubernetes.io/legacy-unknown")
	for i := range o.Status.Conditions {
		o.Status.Conditions[i].Status = cmp.Or(o.Status.Conditions[i].Status, corev1.ConditionTrue)
	}
}
