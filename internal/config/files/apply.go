package files

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

// fieldManager owns the fields that manifests set.
const fieldManager = "keelson"

// Apply makes a server hold the objects, by server-side apply, in an order that puts each after
// what it needs. It stops at the first that is refused. An object without a namespace goes in default.
func Apply(ctx context.Context, config *rest.Config, objects []Object) error {
	if len(objects) == 0 {
		return nil
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	a := applier{client: client, host: config.Host, discovered: map[string][]metav1.APIResource{}, awaited: map[string]bool{}}
	ordered := slices.Clone(objects)
	slices.SortStableFunc(ordered, func(a, b Object) int { return stage(a) - stage(b) })
	for _, obj := range ordered {
		if err := a.apply(ctx, obj.DeepCopy()); err != nil {
			return fmt.Errorf("%s: %s %q: %w", obj.Source, obj.GetKind(), cmp.Or(obj.GetName(), obj.GetGenerateName()), err)
		}
	}
	return nil
}

// stage puts first what admission looks up, and last what would check the rest before it can.
func stage(obj Object) int {
	switch obj.GroupVersionKind().GroupKind().String() {
	case "Namespace", "CustomResourceDefinition.apiextensions.k8s.io":
		return 0
	case "ServiceAccount", "LimitRange", "PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io",
		"StorageClass.storage.k8s.io", "IngressClass.networking.k8s.io", "ServiceCIDR.networking.k8s.io":
		return 1
	case "ResourceQuota", "APIService.apiregistration.k8s.io", "ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io",
		"MutatingWebhookConfiguration.admissionregistration.k8s.io", "ValidatingWebhookConfiguration.admissionregistration.k8s.io":
		return 3
	}
	return 2
}

type applier struct {
	client *http.Client
	host   string
	// discovered holds the resources at each group version's path.
	discovered map[string][]metav1.APIResource
	awaited    map[string]bool
}

func (a applier) apply(ctx context.Context, obj *unstructured.Unstructured) error {
	path, err := a.collectionOf(ctx, obj)
	if err != nil {
		return err
	}
	// What was saved from another cluster has these, and would be refused for them.
	for _, name := range []string{"uid", "resourceVersion", "managedFields", "creationTimestamp", "generation", "selfLink"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", name)
	}
	if name, _, _ := unstructured.NestedString(obj.Object, "spec", "serviceAccountName"); obj.GetKind() == "Pod" && cmp.Or(name, "default") == "default" {
		a.awaitDefaultAccount(ctx, obj.GetNamespace())
	}
	body, err := json.Marshal(obj.Object)
	if err != nil {
		return err
	}
	const options = "?fieldValidation=Strict&fieldManager=" + fieldManager
	if obj.GetName() == "" {
		_, err = a.send(ctx, http.MethodPost, path+options, "application/json", body)
	} else {
		_, err = a.send(ctx, http.MethodPatch, path+"/"+url.PathEscape(obj.GetName())+options+"&force=true", string(types.ApplyYAMLPatchType), body)
	}
	return err
}

// awaitDefaultAccount gives the controller a moment to make the account that a pod in a new namespace needs.
// It may be switched off, and then admission decides.
func (a applier) awaitDefaultAccount(ctx context.Context, namespace string) {
	path := "/api/v1/namespaces/" + url.PathEscape(namespace) + "/serviceaccounts/default"
	if a.awaited[path] {
		return
	}
	a.awaited[path] = true
	_ = wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, 3*time.Second, true, func(ctx context.Context) (bool, error) {
		_, err := a.send(ctx, http.MethodGet, path, "", nil)
		return !apierrors.IsNotFound(err), nil
	})
}

// collectionOf returns the path under which an object belongs, and makes its namespace fit its scope.
func (a applier) collectionOf(ctx context.Context, obj *unstructured.Unstructured) (string, error) {
	gvk := obj.GroupVersionKind()
	path := "/apis/" + url.PathEscape(gvk.Group) + "/" + url.PathEscape(gvk.Version)
	if gvk.Group == "" {
		path = "/api/" + url.PathEscape(gvk.Version)
	}
	if a.discovered[path] == nil {
		var list metav1.APIResourceList
		data, err := a.send(ctx, http.MethodGet, path, "", nil)
		if err == nil {
			err = json.Unmarshal(data, &list)
		}
		if apierrors.IsNotFound(err) {
			return "", fmt.Errorf("apiVersion %s is not served: correct it, or add its CustomResourceDefinition", gvk.GroupVersion())
		} else if err != nil {
			return "", err
		}
		a.discovered[path] = list.APIResources
	}
	for _, resource := range a.discovered[path] {
		if resource.Kind != gvk.Kind || strings.Contains(resource.Name, "/") {
			continue
		}
		if !resource.Namespaced {
			obj.SetNamespace("")
			return path + "/" + resource.Name, nil
		}
		obj.SetNamespace(cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault))
		return path + "/namespaces/" + url.PathEscape(obj.GetNamespace()) + "/" + resource.Name, nil
	}
	return "", fmt.Errorf("kind %s is not served in %s: correct it, or add its CustomResourceDefinition", gvk.Kind, gvk.GroupVersion())
}

func (a applier) send(ctx context.Context, method, path, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.host+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return data, err
	}
	var status metav1.Status
	if json.Unmarshal(data, &status) != nil || status.Message == "" {
		status = metav1.Status{Code: int32(response.StatusCode), Message: response.Status + ": " + string(bytes.TrimSpace(data))}
	}
	return nil, &apierrors.StatusError{ErrStatus: status}
}
