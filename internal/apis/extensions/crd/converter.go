package crd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/keelson/keelson/internal/egress"
	"github.com/keelson/keelson/internal/observability/metrics"
)

const conversionTimeout = 30 * time.Second

// A conversionCaller reaches conversion webhooks, and reports on them.
type conversionCaller struct {
	*egress.Caller
	log     *slog.Logger
	metrics *metrics.Metrics
}

// callConverter has a webhook convert all of the objects in one call. It changes them only if all went well.
// Its errors complete the sentence "conversion webhook for KIND".
func (r *customResource) callConverter(ctx context.Context, hook *apiextensionsv1.WebhookConversion, objects []object, to schema.GroupVersion) error {
	// Field tracking converts empty objects too, which no webhook needs to see.
	objects = slices.DeleteFunc(slices.Clone(objects), func(obj object) bool { return len(obj.Object) <= 2 })
	if len(objects) == 0 {
		return nil
	}
	from, began := objects[0].GroupVersionKind().Version, time.Now()
	err := r.convertByWebhook(ctx, hook, objects, to)
	r.caller.metrics.Converted(r.outline.Name, from, to.Version, err == nil, time.Since(began))
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		r.caller.log.Warn("a conversion webhook failed", "crd", r.outline.Name, "error", err)
	}
	return err
}

func (r *customResource) convertByWebhook(ctx context.Context, hook *apiextensionsv1.WebhookConversion, objects []object, to schema.GroupVersion) error {
	answers, err := r.review(ctx, hook, objects, to)
	if err != nil {
		return fmt.Errorf("failed: %w", err)
	}
	if len(answers) != len(objects) {
		return fmt.Errorf("returned %d objects, expected %d", len(answers), len(objects))
	}
	converted := make([]unstructured.Unstructured, len(objects))
	for i, original := range objects {
		if err := converted[i].UnmarshalJSON(answers[i].Raw); err != nil {
			return fmt.Errorf("failed: %w", err)
		}
		if err := checkKind(&converted[i], to.WithKind(original.GetKind())); err != nil {
			return fmt.Errorf("returned invalid object at index %d: %w", i, err)
		}
		if err := checkIdentity(&converted[i], original); err != nil {
			return fmt.Errorf("returned invalid object: %w", err)
		}
		if err := restoreMetadata(&converted[i], original); err != nil {
			return fmt.Errorf("returned invalid metadata: %w", err)
		}
	}
	for i, obj := range objects {
		obj.Object = converted[i].Object
	}
	return nil
}

// review sends a ConversionReview, whose two versions have the same fields.
func (r *customResource) review(ctx context.Context, hook *apiextensionsv1.WebhookConversion, objects []object, to schema.GroupVersion) ([]runtime.RawExtension, error) {
	i := slices.IndexFunc(hook.ConversionReviewVersions, func(v string) bool { return v == "v1" || v == "v1beta1" })
	if i < 0 {
		return nil, errors.New("no supported conversion review versions")
	}
	asked := apiextensionsv1.ConversionReview{Request: &apiextensionsv1.ConversionRequest{UID: uuid.NewUUID(), DesiredAPIVersion: to.String()}}
	asked.Kind, asked.APIVersion = "ConversionReview", apiextensionsv1.GroupName+"/"+hook.ConversionReviewVersions[i]
	for _, obj := range objects {
		asked.Request.Objects = append(asked.Request.Objects, runtime.RawExtension{Object: obj})
	}
	body, err := json.Marshal(asked)
	if err != nil {
		return nil, err
	}
	if body, err = r.caller.Post(ctx, endpointOf(hook.ClientConfig), body, conversionTimeout); err != nil {
		// Not wrapped: the webhook's own Status must not become the response.
		return nil, errors.New(err.Error())
	}
	var reply apiextensionsv1.ConversionReview
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, err
	}
	strict := hook.ConversionReviewVersions[i] == "v1"
	switch response := reply.Response; {
	case strict && reply.TypeMeta != asked.TypeMeta:
		return nil, fmt.Errorf("expected webhook response of %v, got %v", asked.GroupVersionKind(), reply.GroupVersionKind())
	case response == nil:
		return nil, errors.New("no response provided")
	case strict && response.UID != asked.Request.UID:
		return nil, fmt.Errorf("expected response.uid=%q, got %q", asked.Request.UID, response.UID)
	case response.Result.Status == metav1.StatusSuccess:
		return response.ConvertedObjects, nil
	case response.Result.Message != "":
		return nil, errors.New(response.Result.Message)
	default:
		return nil, fmt.Errorf("response.result.status was '%s', not 'Success'", response.Result.Status)
	}
}

func endpointOf(config *apiextensionsv1.WebhookClientConfig) egress.Endpoint {
	endpoint := egress.Endpoint{URL: ptr.Deref(config.URL, ""), CABundle: string(config.CABundle)}
	if s := config.Service; s != nil {
		endpoint.Service = egress.Service{Namespace: s.Namespace, Name: s.Name, Path: ptr.Deref(s.Path, ""), Port: ptr.Deref(s.Port, 443)}
	}
	return endpoint
}

func checkKind(converted object, want schema.GroupVersionKind) error {
	switch got := converted.GroupVersionKind(); {
	case got.GroupVersion() != want.GroupVersion():
		return fmt.Errorf("invalid groupVersion (expected %v, received %v)", want.GroupVersion(), got.GroupVersion())
	case got.Kind != want.Kind:
		return fmt.Errorf("invalid kind (expected %v, received %v)", want.Kind, got.Kind)
	}
	return nil
}

func checkIdentity(converted, original object) error {
	for _, part := range [][3]string{
		{"name", converted.GetName(), original.GetName()},
		{"namespace", converted.GetNamespace(), original.GetNamespace()},
		{"UID", string(converted.GetUID()), string(original.GetUID())},
	} {
		if part[1] != part[2] {
			return fmt.Errorf("must have the same %s: %v != %v", part[0], part[2], part[1])
		}
	}
	return nil
}

// restoreMetadata undoes what a webhook did to the metadata, but for valid changes to labels and annotations.
func restoreMetadata(converted, original object) error {
	labels, _, labelsErr := unstructured.NestedNullCoercingStringMap(converted.Object, "metadata", "labels")
	annotations, _, annotationsErr := unstructured.NestedNullCoercingStringMap(converted.Object, "metadata", "annotations")
	if err := errors.Join(labelsErr, annotationsErr); err != nil {
		return err
	}
	var errs field.ErrorList
	if !maps.Equal(labels, original.GetLabels()) {
		errs = metavalidation.ValidateLabels(labels, field.NewPath("metadata", "labels"))
	}
	if !maps.Equal(annotations, original.GetAnnotations()) {
		errs = append(errs, apivalidation.ValidateAnnotations(annotations, field.NewPath("metadata", "annotation"))...)
	}
	if len(errs) > 0 {
		return errs.ToAggregate()
	}
	meta, _ := original.Object["metadata"].(map[string]any)
	converted.Object["metadata"] = maps.Clone(meta)
	if meta != nil {
		converted.SetLabels(labels)
		converted.SetAnnotations(annotations)
	}
	return nil
}
