// Command extension-server is a Kubernetes-style API made of Go types, to run behind a main server's aggregator.
//
//	extension-server MAIN-KUBECONFIG [--secure-port=8443 --data-dir=DIR ...]
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/keelson/keelson"
)

// A Kettle is stored by the server.
type Kettle struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Celsius int `json:"celsius,omitempty" description:"How hot the water should get."`
	} `json:"spec"`
	Status struct {
		BoiledBy string `json:"boiledBy,omitempty"`
	} `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (k *Kettle) DeepCopyObject() runtime.Object { return keelson.DeepCopy(k) }

// An OldKettle is a Kettle as v1beta1 has it.
type OldKettle struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Kelvin            int    `json:"kelvin,omitempty"`
	Status            string `json:"status,omitempty"`
}

// DeepCopyObject implements runtime.Object.
func (k *OldKettle) DeepCopyObject() runtime.Object { return keelson.DeepCopy(k) }

var kettles = keelson.Kind[*Kettle]{
	GroupVersion: schema.GroupVersion{Group: "kitchen.example.com", Version: "v1"},
	Default: func(k *Kettle) {
		if k.Spec.Celsius == 0 {
			k.Spec.Celsius = 100
		}
	},
	Validate: func(k, _ *Kettle) field.ErrorList {
		if k.Spec.Celsius > 100 {
			return field.ErrorList{field.Invalid(field.NewPath("spec", "celsius"), k.Spec.Celsius, "that would be steam")}
		}
		return nil
	},
	Columns: []keelson.Column[*Kettle]{{Name: "Target", Cell: func(k *Kettle) string { return fmt.Sprint(k.Spec.Celsius, "°C") }}},
	Subresources: []keelson.Subresource[*Kettle]{{Name: "boil", Change: func(call keelson.Call, k *Kettle) error {
		k.Status.BoiledBy = call.User.GetName()
		return nil
	}}},
}.With(keelson.Version[*OldKettle, *Kettle]{
	Name:    "v1beta1",
	Default: func(old *OldKettle) { old.Kelvin = cmp.Or(old.Kelvin, 373) },
	ToStored: func(old *OldKettle) *Kettle {
		k := &Kettle{}
		k.Spec.Celsius, k.Status.BoiledBy = old.Kelvin-273, old.Status
		return k
	},
	FromStored: func(k *Kettle) *OldKettle { return &OldKettle{Kelvin: k.Spec.Celsius + 273, Status: k.Status.BoiledBy} },
})

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: extension-server MAIN-KUBECONFIG [FLAG...]")
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(kubeconfig string, flags []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	main, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	server, err := keelson.Start(ctx, keelson.Options{
		Resources: []keelson.Resource{kettles}, WithoutBuiltIns: true, Delegate: main, Flags: flags, Logger: slog.Default(),
	})
	if err != nil {
		return err
	}
	fmt.Println(server.URL())
	<-ctx.Done()
	return server.Close()
}
