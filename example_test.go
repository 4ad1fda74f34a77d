package keelson_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/dynamic"

	"github.com/keelson/keelson"
)

func ExampleStart() {
	ctx := context.Background()
	server, err := keelson.Start(ctx, keelson.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	namespaces := dynamic.NewForConfigOrDie(server.Config()).Resource(corev1.SchemeGroupVersion.WithResource("namespaces"))
	list, err := namespaces.List(ctx, metav1.ListOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, namespace := range list.Items {
		fmt.Println(namespace.GetName())
	}
	// Output:
	// default
	// kube-node-lease
	// kube-public
	// kube-system
}

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Size              int64 `json:"size"`
}

func (w *Widget) DeepCopyObject() runtime.Object { return keelson.DeepCopy(w) }

func ExampleKind() {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	kind := keelson.Kind[*Widget]{
		GroupVersion: version,
		Validate: func(w, _ *Widget) field.ErrorList {
			if w.Size > 10 {
				return field.ErrorList{field.Invalid(field.NewPath("size"), w.Size, "must be at most 10")}
			}
			return nil
		},
	}
	ctx := context.Background()
	server, err := keelson.Start(ctx, keelson.Options{Resources: []keelson.Resource{kind}})
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	widgets := dynamic.NewForConfigOrDie(server.Config()).Resource(version.WithResource("widgets")).Namespace("default")
	for _, size := range []int64{11, 3} {
		widget := &unstructured.Unstructured{Object: map[string]any{"size": size}}
		widget.SetGroupVersionKind(version.WithKind("Widget"))
		widget.SetName("first")
		_, err := widgets.Create(ctx, widget, metav1.CreateOptions{})
		fmt.Println(err)
	}
	// Output:
	// Widget.example.com "first" is invalid: size: Invalid value: 11: must be at most 10
	// <nil>
}
