// Package noderestriction confines a kubelet's writes to its own node, and to the pods there.
package noderestriction

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/admission/match"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/resource/validation"
)

const userPrefix = "system:node:"

// A write is one by the kubelet of a node.
type write struct {
	*resource.Attributes
	node       string
	authorizer authorizer.UnconditionalAuthorizer
}

// Admit refuses what a kubelet has no need to do. It lets everyone else pass.
func Admit(a *resource.Attributes, auth authorizer.UnconditionalAuthorizer) error {
	node, named := strings.CutPrefix(a.User.GetName(), userPrefix)
	if !named || a.Operation == resource.Connecting || !slices.Contains(a.User.GetGroups(), user.NodesGroup) {
		return nil
	}
	w := write{a, node, auth}
	if node == "" {
		return w.refuse("could not determine node from user %q", a.User.GetName())
	}
	switch a.Resource.GroupResource().String() {
	case "pods":
		return w.pod()
	case "nodes":
		return w.ownNode()
	case "persistentvolumeclaims":
		return w.claim()
	case "serviceaccounts":
		return w.token()
	case "leases.coordination.k8s.io":
		if a.Namespace != corev1.NamespaceNodeLease {
			return w.refuse("can only access leases in the %q system namespace", corev1.NamespaceNodeLease)
		}
		return w.requireOwnName("node lease")
	case "csinodes.storage.k8s.io":
		return w.requireOwnName("CSINode")
	case "resourceslices.resource.k8s.io":
		return w.slice()
	case "certificatesigningrequests.certificates.k8s.io":
		return w.signingRequest()
	case "podcertificaterequests.certificates.k8s.io":
		return w.podCertificateRequest()
	}
	return nil
}

func (w write) refuse(format string, args ...any) error {
	return match.Forbidden(w.Attributes, fmt.Errorf(format, args...))
}

// find returns an object that must exist. kube-apiserver's error names the resource in the singular.
func find[T resource.Object](w write, namespace, name string) (T, error) {
	client := client.For[T](w.Registry)
	obj, err := client.Get(w.Context, namespace, name)
	r := client.Resource()
	if apierrors.IsNotFound(err) {
		err = apierrors.NewNotFound(r.GroupVersion.WithResource(strings.ToLower(r.Kind)).GroupResource(), name)
	}
	return obj, err
}

func (w write) requireOwnName(what string) error {
	if match.Name(w.Attributes) != w.node {
		return w.refuse("can only access %s with the same name as the requesting node", what)
	}
	return nil
}

func (w write) ownNode() error {
	if name := match.Name(w.Attributes); name != w.node {
		return w.refuse("node %q is not allowed to modify node %q", w.node, name)
	}
	node, isNode := w.Object.(*corev1.Node)
	if !isNode {
		return nil
	}
	old, updating := w.Old.(*corev1.Node)
	if !updating {
		if node.Spec.ConfigSource != nil {
			return w.refuse("node %q is not allowed to create pods with a non-nil configSource", w.node)
		}
		if reserved := reservedChanges(node.Labels, nil); reserved != "" {
			return w.refuse("node %q is not allowed to set the following labels: %s", w.node, reserved)
		}
		return nil
	}
	switch reserved := reservedChanges(node.Labels, old.Labels); {
	case node.Spec.ConfigSource != nil && !validation.Equal(node.Spec.ConfigSource, old.Spec.ConfigSource):
		return w.refuse("node %q is not allowed to update configSource to a new non-nil configSource", w.node)
	case !validation.Equal(node.Spec.Taints, old.Spec.Taints):
		return w.refuse("node %q is not allowed to modify taints", w.node)
	case !validation.Equal(node.OwnerReferences, old.OwnerReferences):
		return w.refuse("node %q is not allowed to modify ownerReferences", w.node)
	case reserved != "":
		return w.refuse("is not allowed to modify labels: %s", reserved)
	}
	return nil
}

// reservedChanges lists the changed labels that administrators rely on to steer pods.
func reservedChanges(labels, old map[string]string) string {
	var keys []string
	for _, pair := range [][2]map[string]string{{labels, old}, {old, labels}} {
		for key, value := range pair[0] {
			if other, found := pair[1][key]; (!found || other != value) && isReserved(key) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return strings.Join(slices.Compact(keys), ", ")
}

func isReserved(key string) bool {
	switch key {
	case corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaZone,
		corev1.LabelFailureDomainBetaRegion, corev1.LabelInstanceType, corev1.LabelOSStable, corev1.LabelArchStable,
		"beta.kubernetes.io/os", "beta.kubernetes.io/arch":
		return false
	}
	domain, _, qualified := strings.Cut(key, "/")
	under := func(parent string) bool { return strings.HasSuffix("."+domain, "."+parent) }
	return qualified && (under("kubernetes.io") || under("k8s.io")) &&
		!under(corev1.LabelNamespaceSuffixKubelet) && !under(corev1.LabelNamespaceSuffixNode)
}

// claim lets a kubelet report on the expansion of a volume.
func (w write) claim() error {
	if w.Resource.Subresource != "status" {
		return w.refuse("may only update PVC status")
	}
	rest := func(obj resource.Object) *corev1.PersistentVolumeClaim {
		claim := obj.(*corev1.PersistentVolumeClaim).DeepCopy()
		claim.TypeMeta, claim.ResourceVersion, claim.ManagedFields = metav1.TypeMeta{}, "", nil
		status := &claim.Status
		status.Capacity, status.Conditions, status.AllocatedResources, status.AllocatedResourceStatuses = nil, nil, nil, nil
		return claim
	}
	if old, claim := rest(w.Old), rest(w.Object); !validation.Equal(old, claim) {
		return w.refuse("node %q is not allowed to update fields other than status.quantity and status.conditions: %v", w.node, diff.Diff(old, claim))
	}
	return nil
}

// slice need not look at updates, since a slice's node is immutable and the authorizer knows it.
func (w write) slice() error {
	verb, obj := "create", w.Object
	if w.Operation == resource.Deleting {
		verb, obj = "delete", w.Old
	}
	obj, err := w.Resource.Convert(w.Context, obj, resourcev1.SchemeGroupVersion)
	if err != nil {
		return err
	}
	if w.Operation != resource.Updating && ptr.Deref(obj.(*resourcev1.ResourceSlice).Spec.NodeName, "") != w.node {
		return w.refuse("can only %s ResourceSlice with the same NodeName as the requesting node", verb)
	}
	return nil
}

func (w write) signingRequest() error {
	if w.Operation != resource.Creating {
		return nil
	}
	spec := w.Object.(*certificatesv1.CertificateSigningRequest).Spec
	if spec.SignerName != certificatesv1.KubeletServingSignerName && spec.SignerName != certificatesv1.KubeAPIServerClientKubeletSignerName {
		return nil
	}
	var request *x509.CertificateRequest
	err := errors.New("PEM block type must be CERTIFICATE REQUEST")
	if block, _ := pem.Decode(spec.Request); block != nil {
		request, err = x509.ParseCertificateRequest(block.Bytes)
	}
	if err != nil {
		return w.refuse("unable to parse csr: %w", err)
	}
	if request.Subject.CommonName != userPrefix+w.node {
		return w.refuse("can only create a node CSR with CN=%s", userPrefix+w.node)
	}
	return nil
}
