package keelsontest_test

import (
	"context"
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/keelson/keelson"
	"github.com/keelson/keelson/keelsontest"
)

type Gadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
}

func (g *Gadget) DeepCopyObject() runtime.Object { return keelson.DeepCopy(g) }

func TestResourcesAndAdmissionReachForks(t *testing.T) {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	base := keelsontest.Start(t, keelsontest.Options{
		Resources: []keelson.Resource{keelson.Kind[*Gadget]{GroupVersion: version}},
		Admission: keelson.Admission{Validate: func(_ context.Context, w keelson.Write) error {
			if w.Name == "bad" {
				return errors.New("not that name")
			}
			return nil
		}},
	})
	create := func(env *keelsontest.Env, name string) error {
		gadget := &unstructured.Unstructured{}
		gadget.SetGroupVersionKind(version.WithKind("Gadget"))
		gadget.SetName(name)
		_, err := dynamic.NewForConfigOrDie(env.Config()).Resource(version.WithResource("gadgets")).Namespace("default").
			Create(t.Context(), gadget, metav1.CreateOptions{})
		return err
	}
	if err := create(base, "first"); err != nil {
		t.Fatal(err)
	}
	for _, env := range []*keelsontest.Env{base, base.Fork(t)} {
		if err := create(env, "first"); !apierrors.IsAlreadyExists(err) {
			t.Errorf("a second gadget of one name: %v", err)
		}
		if err := create(env, "bad"); !apierrors.IsForbidden(err) {
			t.Errorf("a gadget that admission refuses: %v", err)
		}
	}
}
