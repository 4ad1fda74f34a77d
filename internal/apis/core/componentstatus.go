package core

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/keelson/keelson/internal/resource"
)

type componentStatus = *corev1.ComponentStatus

// A component is a part of the control plane. Its probe returns an error unless it is healthy.
type component struct {
	name  string
	probe func(req *resource.Request) error
}

func componentStatuses(transport http.RoundTripper) *resource.Resource {
	components := []component{{"etcd-0", func(req *resource.Request) error { return req.Registry.StoreErr() }}}
	if transport != nil {
		components = append(components,
			component{"controller-manager", healthProbe(transport, "https://127.0.0.1:10257/healthz")},
			component{"scheduler", healthProbe(transport, "https://127.0.0.1:10259/healthz")})
	}
	names := clusterScoped("ComponentStatus", "componentstatuses", "cs")
	names.Deprecation = "v1 ComponentStatus is deprecated in v1.19+"
	doc := corev1.ComponentCondition{}.SwaggerDoc()
	return resource.Define(resource.Kind[componentStatus]{
		Names: names,
		Source: &resource.Source[componentStatus]{
			Get: func(req *resource.Request) (componentStatus, error) {
				i := slices.IndexFunc(components, func(c component) bool { return c.name == req.Name })
				if i < 0 {
					return nil, apierrors.NewNotFound(schema.GroupResource{Resource: "componentstatus"}, req.Name)
				}
				return components[i].status(req), nil
			},
			List: func(req *resource.Request) ([]componentStatus, error) {
				var statuses []componentStatus
				for _, c := range components {
					statuses = append(statuses, c.status(req))
				}
				return statuses, nil
			},
		},
		Columns: []resource.Column[componentStatus]{
			resource.NameColumn[componentStatus](),
			resource.Text("Status", "Status of the component conditions", func(s componentStatus) string {
				if s.Conditions[0].Status == corev1.ConditionTrue {
					return "Healthy"
				}
				return "Unhealthy"
			}),
			resource.Text("Message", doc["message"], func(s componentStatus) string { return s.Conditions[0].Message }),
			resource.Text("Error", doc["error"], func(s componentStatus) string { return s.Conditions[0].Error }),
		},
	})
}

func (c component) status(req *resource.Request) componentStatus {
	health := corev1.ComponentCondition{Type: corev1.ComponentHealthy, Status: corev1.ConditionTrue, Message: "ok"}
	if err := c.probe(req); err != nil {
		health.Status, health.Message = corev1.ConditionFalse, err.Error()
	}
	return &corev1.ComponentStatus{ObjectMeta: metav1.ObjectMeta{Name: c.name}, Conditions: []corev1.ComponentCondition{health}}
}

func healthProbe(transport http.RoundTripper, url string) func(*resource.Request) error {
	client := &http.Client{Transport: transport, Timeout: 20 * time.Second}
	return func(req *resource.Request) error {
		get, err := http.NewRequestWithContext(req.Context, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(get)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode >= http.StatusBadRequest {
			return fmt.Errorf("HTTP probe failed with statuscode: %d", response.StatusCode)
		}
		return nil
	}
}
