package keelson_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/keelson/keelson"
)

func ExampleAdmission() {
	ctx := context.Background()
	server, err := keelson.Start(ctx, keelson.Options{Admission: keelson.Admission{
		Mutate: func(_ context.Context, w keelson.Write) error {
			if secret, ok := w.Object.(*corev1.Secret); ok {
				metav1.SetMetaDataLabel(&secret.ObjectMeta, "reviewed", "yes")
			}
			return nil
		},
		Validate: func(_ context.Context, w keelson.Write) error {
			if w.Operation == "DELETE" && w.Resource.Resource == "secrets" {
				return errors.New("secrets are for ever")
			}
			return nil
		},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = server.Close() }()

	secrets := dynamic.NewForConfigOrDie(server.Config()).Resource(corev1.SchemeGroupVersion.WithResource("secrets")).Namespace("default")
	secret := &unstructured.Unstructured{}
	secret.SetName("key")
	if secret, err = secrets.Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(secret.GetLabels())
	fmt.Println(secrets.Delete(ctx, "key", metav1.DeleteOptions{}))
	// Output:
	// map[reviewed:yes]
	// secrets "key" is forbidden: secrets are for ever
}
