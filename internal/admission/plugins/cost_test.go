package plugins_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/admission/plugins"
	"github.com/keelson/keelson/internal/controllers/controllertest"
	"github.com/keelson/keelson/internal/registry/client"
	"github.com/keelson/keelson/internal/resource"
)

// admitWithDefaults holds a cluster's later writes to the default plugins.
func admitWithDefaults(c *controllertest.Cluster) {
	reg := c.Manager.Registry
	chain, err := plugins.NewChain(plugins.Config{Disable: []string{"ServiceAccount"}}, plugins.Deps{Registry: reg, Authorizer: reg.Authorizer()})
	c.Must(err)
	c.Admit(func(a *resource.Attributes) error { return errors.Join(chain.Mutate(a), chain.Validate(a)) })
}

func TestWritesCostNoMoreAmongManyObjects(t *testing.T) {
	type prepare = func(c *controllertest.Cluster, size int) (step func(n int))
	const (
		pod     = `"spec":{"containers":[{"name":"c","image":"i"}]}`
		rule    = `{"operations":["CREATE"],"apiGroups":[%q],"apiVersions":["*"],"resources":[%q]}`
		webhook = `"webhooks":[{"name":"a.b.test","clientConfig":{"url":"https://127.0.0.1:1"},"sideEffects":"None","admissionReviewVersions":["v1"],"rules":[%s]}]`
		policy  = `"spec":{"matchConstraints":{"resourceRules":[%s]},"validations":[{"expression":%q}]%s}`
	)
	// among fills a collection, and then for each step adds to it and creates another kind of object, which must come to have a text.
	among := func(prefix, members, created, createdMembers, want string, first ...string) prepare {
		return func(c *controllertest.Cluster, size int) func(int) {
			c.Fill(size, prefix+"old", members)
			for _, special := range first {
				c.Create(prefix+"special", special)
			}
			admitWithDefaults(c)
			return func(n int) {
				c.Fill(1, fmt.Sprint(prefix, "new", n, "-"), members)
				c.Create(fmt.Sprint(created, n), createdMembers)
				c.Expect(fmt.Sprint(created, n), want)
			}
		}
	}
	withParam := func(apiVersion, kind string, create func(c *controllertest.Cluster, data string)) prepare {
		return func(c *controllertest.Cluster, size int) func(int) {
			data := `"data":{"good":""`
			for n := range size {
				data += fmt.Sprintf(`,"key-%d":"value"`, n)
			}
			create(c, data+"}")
			paramKind := fmt.Sprintf(`,"paramKind":{"apiVersion":%q,"kind":%q}`, apiVersion, kind)
			c.Create("validatingadmissionpolicies p", fmt.Sprintf(policy, fmt.Sprintf(rule, "", "pods"), "'good' in params.data", paramKind))
			c.Create("validatingadmissionpolicybindings b",
				`"spec":{"policyName":"p","validationActions":["Deny"],"paramRef":{"name":"param","parameterNotFoundAction":"Deny"}}`)
			admitWithDefaults(c)
			return func(n int) { c.Create(fmt.Sprint("pods a/p", n), pod) }
		}
	}
	for name, prepare := range map[string]prepare{
		"priority classes": among("priorityclasses ", `"value":1`, "pods a/p", pod, `"priority":7`, `"value":7,"globalDefault":true`),
		"storage classes": among("storageclasses ", `"provisioner":"a.test"`,
			"persistentvolumeclaims a/c", `"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"1Gi"}}}`, `"special"`,
			`"provisioner":"a.test","metadata":{"annotations":{"storageclass.kubernetes.io/is-default-class":"true"}}`),
		"ingress classes": among("ingressclasses ", `"spec":{"controller":"a.test/c"}`,
			"ingress a/i", `"spec":{"defaultBackend":{"service":{"name":"s","port":{"number":80}}}}`, `"special"`,
			`"spec":{"controller":"a.test/c"},"metadata":{"annotations":{"ingressclass.kubernetes.io/is-default-class":"true"}}`),
		"other namespaces' limit ranges": among("limitranges n#/", `"spec":{"limits":[{"type":"Container","default":{"cpu":"1"}}]}`, "pods a/p", pod, "!cpu"),
		"other namespaces' quotas":       among("resourcequotas n#/", `"spec":{"hard":{"pods":"0"}}`, "pods a/p", pod, controllertest.Exists),
		"mutating webhooks": among("mutatingwebhookconfigurations ", fmt.Sprintf(webhook, fmt.Sprintf(rule, "g#.test", "*")),
			"pods a/p", pod, controllertest.Exists),
		"validating webhooks": among("validatingwebhookconfigurations ", fmt.Sprintf(webhook, fmt.Sprintf(rule, "*", "things#")),
			"pods a/p", pod, controllertest.Exists),
		"policies": among("validatingadmissionpolicies ", fmt.Sprintf(policy, fmt.Sprintf(rule, "*", "things#"), "false", ""),
			"pods a/p", pod, controllertest.Exists),
		"policy bindings": among("validatingadmissionpolicybindings ", `"spec":{"policyName":"p#","validationActions":["Deny"]}`,
			"pods a/p", pod, controllertest.Exists),
		"other tenants' bindings of one policy": func(c *controllertest.Cluster, size int) func(int) {
			c.Create("validatingadmissionpolicies p", fmt.Sprintf(policy, fmt.Sprintf(rule, "", "pods"), "false", ""))
			tenant := `"spec":{"policyName":"p","validationActions":["Deny"],"matchResources":{"namespaceSelector":{"matchLabels":{"tenant":"t#"}}}}`
			return among("validatingadmissionpolicybindings ", tenant, "pods a/p", pod, controllertest.Exists)(c, size)
		},
		"keys of a built-in parameter": withParam("v1", "ConfigMap", func(c *controllertest.Cluster, data string) { c.Create("configmaps a/param", data) }),
		"keys of a custom parameter": withParam("example.test/v1", "Widget", func(c *controllertest.Cluster, data string) {
			definition := c.Define("Widget")
			open := `{"spec":{"versions":[{"name":"v1","served":true,"storage":true,
				"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}]}}`
			c.Patch(definition, open)
			c.Create("example.test/widgets a/param", data)
		}),
	} {
		namespaces := func(c *controllertest.Cluster) {
			c.Create("namespaces a")
			c.Create("namespaces n0")
		}
		t.Run(name, func(t *testing.T) { controllertest.ExpectFlat(t, namespaces, prepare) })
	}
}

func TestPolicySeesItsParameterAsItIsNow(t *testing.T) {
	c := controllertest.Start(t, func(c *controllertest.Cluster) { c.Create("namespaces a") })
	definition := c.Define("Widget")
	defaultTo := func(limit int) {
		c.Patch(definition, fmt.Sprintf(`{"spec":{"versions":[{"name":"v1","served":true,"storage":true,
			"schema":{"openAPIV3Schema":{"type":"object","properties":{"limit":{"type":"integer","default":%d}}}}}]}}`, limit))
	}
	expect := func(limit string) {
		t.Helper()
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "s"}}
		_, err := client.For[*corev1.Secret](c.Manager.Registry).Create(t.Context(), secret)
		if err == nil || !strings.HasSuffix(err.Error(), "denied request: "+limit) {
			t.Errorf("got %v, want a denial with %s", err, limit)
		}
	}
	c.Create("example.test/widgets a/param")
	c.Create("validatingadmissionpolicies p", `"spec":{"paramKind":{"apiVersion":"example.test/v1","kind":"Widget"},
		"matchConstraints":{"resourceRules":[{"operations":["CREATE"],"apiGroups":[""],"apiVersions":["*"],"resources":["secrets"]}]},
		"validations":[{"expression":"false","messageExpression":"string(params.limit)"}]}`)
	c.Create("validatingadmissionpolicybindings b",
		`"spec":{"policyName":"p","validationActions":["Deny"],"paramRef":{"name":"param","parameterNotFoundAction":"Deny"}}`)
	admitWithDefaults(c)
	// A new default changes the parameter without a write to it.
	for limit := range 3 {
		defaultTo(limit)
		expect(fmt.Sprint(limit))
	}
	c.Patch("example.test/widgets a/param", `{"limit":9}`)
	expect("9")
}

func TestBindingsApplyByTheirNamespaceSelectors(t *testing.T) {
	c := controllertest.Start(t, func(c *controllertest.Cluster) { c.Create("namespaces a", `"metadata":{"labels":{"tenant":"x"}}`) })
	c.Create("validatingadmissionpolicies p", `"spec":{"validations":[{"expression":"false"}],
		"matchConstraints":{"resourceRules":[{"operations":["CREATE"],"apiGroups":[""],"apiVersions":["*"],"resources":["secrets","nodes"]}]}}`)
	for name, selector := range map[string]string{
		"b1": `{"matchLabels":{"tenant":"y"}}`,
		"b2": `{"matchLabels":{"tenant":"x","tier":"gold"}}`,
		"b3": `{"matchExpressions":[{"key":"tenant","operator":"In","values":["w","x"]}]}`,
		"b4": `{"matchExpressions":[{"key":"tenant","operator":"NotIn","values":["y"]}]}`,
	} {
		c.Create("validatingadmissionpolicybindings "+name,
			`"spec":{"policyName":"p","validationActions":["Deny"],"matchResources":{"namespaceSelector":`+selector+`}}`)
	}
	admitWithDefaults(c)
	expect := func(err error, binding string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), "with binding '"+binding+"'") {
			t.Errorf("got %v, want a denial by %s", err, binding)
		}
	}
	createSecret := func() error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "s"}}
		_, err := client.For[*corev1.Secret](c.Manager.Registry).Create(t.Context(), secret)
		return err
	}
	expect(createSecret(), "b3")
	c.Patch("validatingadmissionpolicybindings b3", `{"spec":{"matchResources":{"namespaceSelector":{"matchExpressions":[{"key":"tenant","operator":"In","values":["w"]}]}}}}`)
	expect(createSecret(), "b4")
	c.Patch("namespaces a", `{"metadata":{"labels":{"tenant":"y"}}}`)
	expect(createSecret(), "b1")
	_, err := client.For[*corev1.Node](c.Manager.Registry).Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}})
	expect(err, "b1") // no namespace selector keeps a binding from an object outside namespaces
}
