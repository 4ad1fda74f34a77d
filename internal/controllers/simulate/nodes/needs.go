package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/controllers/simulate/volumes"
	"github.com/keelson/keelson/internal/controllers/workqueue"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// needs looks for the objects that a Pod cannot start without. Its methods return a kubelet's words for what is wrong, or "".
type needs struct {
	ctx       context.Context
	registry  *registry.Registry
	namespace string

	missing []workqueue.Key
	// rechecks each report whether a missing object has been written since it was looked for.
	rechecks []func() bool
}

func (n *needs) haveChanged() bool {
	return slices.ContainsFunc(n.rechecks, func(changed func() bool) bool { return changed() })
}

// need requires an object, and that inspect, unless it is nil, finds nothing wrong with it.
func need[T resource.Object](n *needs, kind, name string, inspect func(T) string) (problem string) {
	objects := client.For[T](n.registry)
	entry := objects.Entry(n.namespace, name)
	if entry == nil {
		problem = fmt.Sprintf("%s %q not found", kind, name)
	} else if inspect != nil {
		obj, err := objects.Decode(n.ctx, entry)
		if err != nil {
			return err.Error()
		}
		problem = inspect(obj)
	}
	if problem != "" {
		n.missing = append(n.missing, workqueue.Key{Collection: objects.Resource().Storage.Collection, Namespace: n.namespace, Name: name})
		n.rechecks = append(n.rechecks, func() bool { return objects.Entry(n.namespace, name) != entry })
	}
	return problem
}

// A wanted is some keys of a ConfigMap or Secret, and the words for one that is not there.
type wanted struct {
	keys    []string
	lacking func(key string) string
}

func (w wanted) problem(has func(key string) bool) string {
	for _, key := range w.keys {
		if !has(key) {
			return w.lacking(key)
		}
	}
	return ""
}

func (n *needs) configMap(name string, optional *bool, w wanted) string {
	// Every Pod mounts the root CA, which a server may have been told not to publish.
	if ptr.Deref(optional, false) || name == "kube-root-ca.crt" {
		return ""
	}
	if len(w.keys) == 0 {
		return need[*corev1.ConfigMap](n, "configmap", name, nil)
	}
	return need(n, "configmap", name, func(found *corev1.ConfigMap) string {
		return w.problem(func(key string) bool {
			_, text := found.Data[key]
			_, binary := found.BinaryData[key]
			return text || binary
		})
	})
}

func (n *needs) secret(name string, optional *bool, w wanted) string {
	if ptr.Deref(optional, false) {
		return ""
	}
	if len(w.keys) == 0 {
		return need[*corev1.Secret](n, "secret", name, nil)
	}
	return need(n, "secret", name, func(found *corev1.Secret) string {
		return w.problem(func(key string) bool {
			_, has := found.Data[key]
			return has
		})
	})
}

func (n *needs) environmentProblem(c *corev1.Container) (problem string) {
	for _, from := range c.EnvFrom {
		if ref := from.ConfigMapRef; ref != nil {
			problem = cmp.Or(problem, n.configMap(ref.Name, ref.Optional, wanted{}))
		}
		if ref := from.SecretRef; ref != nil {
			problem = cmp.Or(problem, n.secret(ref.Name, ref.Optional, wanted{}))
		}
	}
	one := func(key, kind, name string) wanted {
		return wanted{[]string{key}, func(string) string {
			return fmt.Sprintf("couldn't find key %s in %s %s/%s", key, kind, n.namespace, name)
		}}
	}
	for _, variable := range c.Env {
		if variable.ValueFrom == nil {
			continue
		}
		if ref := variable.ValueFrom.ConfigMapKeyRef; ref != nil {
			problem = cmp.Or(problem, n.configMap(ref.Name, ref.Optional, one(ref.Key, "ConfigMap", ref.Name)))
		}
		if ref := variable.ValueFrom.SecretKeyRef; ref != nil {
			problem = cmp.Or(problem, n.secret(ref.Name, ref.Optional, one(ref.Key, "Secret", ref.Name)))
		}
	}
	return problem
}

func (n *needs) mountProblem(pod *corev1.Pod) string {
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		if !isUsed(pod, v.Name) {
			continue
		}
		if name := volumes.ClaimName(pod, v); name != "" {
			if problem := need(n, "persistentvolumeclaims", name, unbound); problem != "" {
				return fmt.Sprintf("Unable to attach or mount volumes: error processing PVC %s/%s: %s", n.namespace, name, problem)
			}
		}
		if problem := n.contentProblem(v); problem != "" {
			return fmt.Sprintf("MountVolume.SetUp failed for volume %q : %s", v.Name, problem)
		}
	}
	return ""
}

// isUsed reports whether a container has a volume. A kubelet sets up no other.
func isUsed(pod *corev1.Pod, volume string) bool {
	uses := func(c corev1.Container) bool {
		return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume }) ||
			slices.ContainsFunc(c.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == volume })
	}
	return slices.ContainsFunc(pod.Spec.Containers, uses) || slices.ContainsFunc(pod.Spec.InitContainers, uses)
}

func unbound(claim *corev1.PersistentVolumeClaim) string {
	if claim.Status.Phase != corev1.ClaimBound {
		return "PVC is not bound"
	}
	return ""
}

func (n *needs) contentProblem(v *corev1.Volume) (problem string) {
	items := func(all []corev1.KeyToPath, words string) wanted {
		w := wanted{lacking: func(key string) string { return words + key }}
		for _, item := range all {
			w.keys = append(w.keys, item.Key)
		}
		return w
	}
	const noConfigKey, noSecretKey = "configmap references non-existent config key: ", "references non-existent secret key: "
	switch {
	case v.ConfigMap != nil:
		return n.configMap(v.ConfigMap.Name, v.ConfigMap.Optional, items(v.ConfigMap.Items, noConfigKey))
	case v.Secret != nil:
		return n.secret(v.Secret.SecretName, v.Secret.Optional, items(v.Secret.Items, noSecretKey))
	case v.Projected == nil:
		return ""
	}
	for _, source := range v.Projected.Sources {
		if from := source.ConfigMap; from != nil {
			problem = cmp.Or(problem, n.configMap(from.Name, from.Optional, items(from.Items, noConfigKey)))
		}
		if from := source.Secret; from != nil {
			problem = cmp.Or(problem, n.secret(from.Name, from.Optional, items(from.Items, noSecretKey)))
		}
	}
	return problem
}
