package client_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/apis"
	"github.com/keelson/keelson/internal/apis/core"
	"github.com/keelson/keelson/internal/registry"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
	"github.com/keelson/keelson/internal/storage/mvcc"
)

type refuseAll struct{}

func (refuseAll) Mutate(*resource.Attributes) error { return nil }

func (refuseAll) Validate(a *resource.Attributes) error {
	return errors.New("refused to " + a.User.GetName())
}

func newRegistry(t *testing.T) *registry.Registry {
	store, err := mvcc.Open(mvcc.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return registry.New(registry.Config{
		Store: store, Resources: apis.Resources(core.Config{}, core.Deps{}), Now: time.Now,
	})
}

func configMap() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}, Data: map[string]string{"k": ""}}
}

func TestUpdateStartsAgainAfterALostRace(t *testing.T) {
	configMaps := client.For[*corev1.ConfigMap](newRegistry(t))
	if _, err := configMaps.Create(t.Context(), configMap()); err != nil {
		t.Fatal(err)
	}
	var raceOnce sync.Once
	var raceErr error
	got, err := configMaps.Update(t.Context(), "default", "a", func(c *corev1.ConfigMap) error {
		raceOnce.Do(func() {
			_, raceErr = configMaps.Update(t.Context(), "default", "a", func(c *corev1.ConfigMap) error {
				c.Data["k"] += "theirs,"
				return nil
			})
		})
		c.Data["k"] += "ours"
		return raceErr
	})
	if err != nil || got.Data["k"] != "theirs,ours" {
		t.Fatalf("got %v, %v", got, err)
	}
	if cached, err := configMaps.GetCached("default", "a"); err != nil || cached.ResourceVersion != got.ResourceVersion {
		t.Errorf("the cached object is %v, %v", cached, err)
	}
}

func TestWritesPassAdmissionAsTheirUser(t *testing.T) {
	bare := newRegistry(t)
	admitted := client.For[*corev1.ConfigMap](bare.WithAdmission(refuseAll{}))
	for name, c := range map[string]struct {
		writer client.Client[*corev1.ConfigMap]
		want   string
	}{
		"the server itself":       {admitted, "refused to system:apiserver"},
		"a controller":            {admitted.As("robot"), "refused to system:serviceaccount:kube-system:robot"},
		"skipping admission":      {admitted.SkipAdmission(), "<nil>"},
		"the registry without it": {client.For[*corev1.ConfigMap](bare), "<nil>"},
	} {
		if _, err := c.writer.DryRun(true).Create(t.Context(), configMap()); fmt.Sprint(err) != c.want {
			t.Errorf("%s: %v", name, err)
		}
	}
	if admitted.Count() != 0 {
		t.Error("a dry run was stored")
	}
}
