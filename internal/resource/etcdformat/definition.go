package etcdformat

import (
	"errors"

	internal "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	strictjson "sigs.k8s.io/json"

	"github.com/keelson/keelson/internal/resource"
)

// olderDefinition is how a CustomResourceDefinition is stored. It has another structure than v1.
var olderDefinition = v1beta1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

func readDefinition(value []byte) (resource.Object, error) {
	var older v1beta1.CustomResourceDefinition
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(value, &older); err != nil {
		return nil, err
	}
	v1beta1.SetObjectDefaults_CustomResourceDefinition(&older)
	var hub internal.CustomResourceDefinition
	served := &apiextensionsv1.CustomResourceDefinition{}
	return served, errors.Join(
		v1beta1.Convert_v1beta1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(&older, &hub, nil),
		apiextensionsv1.Convert_apiextensions_CustomResourceDefinition_To_v1_CustomResourceDefinition(&hub, served, nil))
}

func olderDefinitionOf(obj resource.Object) (resource.Object, error) {
	var hub internal.CustomResourceDefinition
	older := &v1beta1.CustomResourceDefinition{}
	older.SetGroupVersionKind(olderDefinition)
	return older, errors.Join(
		apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(obj.(*apiextensionsv1.CustomResourceDefinition), &hub, nil),
		v1beta1.Convert_apiextensions_CustomResourceDefinition_To_v1beta1_CustomResourceDefinition(&hub, older, nil))
}
