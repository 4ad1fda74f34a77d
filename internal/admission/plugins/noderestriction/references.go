package noderestriction

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/keelson/keelson/internal/auth/authz"
)

// referenced names a resource that a pod refers to, which its node could then read. It is "" if there is none.
func referenced(spec *corev1.PodSpec) (string, error) {
	for _, resource := range []string{"serviceaccounts", "secrets", "configmaps"} {
		if authz.PodNames(spec, resource) {
			return resource, nil
		}
	}
	if len(spec.ResourceClaims) > 0 {
		return "resourceclaims", nil
	}
	for _, volume := range spec.Volumes {
		if what, err := referencedByVolume(volume); what != "" || err != nil {
			return what, err
		}
	}
	return "", nil
}

func referencedByVolume(v corev1.Volume) (string, error) {
	switch {
	case v.ConfigMap != nil:
		return "configmaps (via configmap volumes)", nil
	case v.Secret != nil:
		return "secrets (via secret volumes)", nil
	case v.AzureFile != nil:
		return "secrets (via azureFile volumes)", nil
	case v.PersistentVolumeClaim != nil:
		return "persistentvolumeclaims", nil
	case v.Ephemeral != nil:
		return "persistentvolumeclaims (via ephemeral volumes)", nil
	case v.CSI != nil:
		return "csidrivers (via CSI volumes)", nil
	case v.Glusterfs != nil:
		return "endpoints (via glusterFS volumes)", nil
	case v.Projected != nil:
		return referencedByProjection(v)
	}
	return "", nil
}

func referencedByProjection(v corev1.Volume) (string, error) {
	for _, source := range v.Projected.Sources {
		switch {
		case source.ConfigMap != nil:
			return "configmaps (via projected volumes)", nil
		case source.Secret != nil:
			return "secrets (via projected volumes)", nil
		case source.ServiceAccountToken != nil:
			return "serviceaccounts (via projected volumes)", nil
		case source.ClusterTrustBundle != nil:
			return "clustertrustbundles", nil
		case source.PodCertificate != nil:
			return "podcertificates", nil
		case source.DownwardAPI == nil:
			return "", fmt.Errorf("unknown source for projected volume %q", v.Name)
		}
	}
	return "", nil
}
