package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

const (
	podsPath    = "/api/v1/namespaces/bench/pods"
	widgetsPath = "/apis/bench.example.com/v1/namespaces/bench/widgets"
	crdsPath    = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	// mark is in each object once, so that answers can be checked without decoding them.
	mark = "made-by-the-benchmark"
	// podsPerNode is also how many share a label.
	podsPerNode = 100
)

func post(path, format string, args ...any) call {
	return call{method: http.MethodPost, path: path, body: fmt.Sprintf(format, args...)}
}

func patchOf(path, format string, args ...any) call {
	return call{method: http.MethodPatch, path: path, contentType: "application/strategic-merge-patch+json", body: fmt.Sprintf(format, args...)}
}

// prepare gives the user rights and a namespace.
func (s *server) prepare() {
	s.check(s.createNamespace("bench"))
	s.check(s.admin.do(s.ctx, post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
		`{"metadata":{"name":"user"},"roleRef":{"kind":"ClusterRole","name":"cluster-admin"},"subjects":[{"kind":"User","name":"user"}]}`)))
	s.await(s.user, call{path: podsPath})
}

// createNamespace also makes its default ServiceAccount, since no controller does.
func (s *server) createNamespace(name string) error {
	if err := s.admin.do(s.ctx, post("/api/v1/namespaces", `{"metadata":{"name":%q}}`, name)); err != nil {
		return err
	}
	return s.admin.do(s.ctx, post("/api/v1/namespaces/"+name+"/serviceaccounts", `{"metadata":{"name":"default"}}`))
}

func timestamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

func compact(text string) string { return strings.NewReplacer("\n", "", "\t", "").Replace(text) }

// containers are those of an ordinary web service.
var containers = compact(`"containers":[
	{"name":"web","image":"example.com/shop/web:2.14.1","args":["--listen=:8080","--config=/etc/web/config.yaml"],
		"ports":[{"name":"http","containerPort":8080},{"name":"metrics","containerPort":9090}],
		"env":[{"name":"LOG_LEVEL","value":"info"},{"name":"POD_NAME","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}},
			{"name":"DATABASE_URL","valueFrom":{"secretKeyRef":{"name":"database","key":"url"}}}],
		"resources":{"requests":{"cpu":"250m","memory":"256Mi"},"limits":{"memory":"512Mi"}},
		"readinessProbe":{"httpGet":{"path":"/ready","port":"http"},"periodSeconds":5},
		"securityContext":{"allowPrivilegeEscalation":false,"runAsNonRoot":true},
		"volumeMounts":[{"name":"config","mountPath":"/etc/web","readOnly":true}]},
	{"name":"proxy","image":"example.com/shop/proxy:1.8.0","resources":{"requests":{"cpu":"50m","memory":"64Mi"}}}],
	"volumes":[{"name":"config","configMap":{"name":"web"}}]`)

func createPod(n int) call {
	q := post(podsPath, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"pod-%d","labels":{"app":"app-%d","tier":"web"},`+
		`"annotations":{"example.com/origin":%q}},"spec":{"nodeName":"node-%[2]d",%[4]s}}`, n, n/podsPerNode, mark, containers)
	q.text = mark
	return q
}

func getPod(n int) call { return call{path: fmt.Sprint(podsPath, "/pod-", n), text: mark, times: 1} }

var changes atomic.Int64

// news returns a text that no object has yet, so that a write of it cannot be a no-op.
func news() string { return fmt.Sprintf("change-%09d", changes.Add(1)) }

// patchStatus is like a kubelet's.
func patchStatus(n int) call {
	text := news()
	q := patchOf(fmt.Sprint(podsPath, "/pod-", n, "/status"), `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True","message":%q}]}}`, text)
	q.text = text
	return q
}

func applyDeployment(n int) call {
	text := news()
	return call{
		method: http.MethodPatch, path: fmt.Sprint("/apis/apps/v1/namespaces/bench/deployments/web-", n, "?fieldManager=bench"),
		contentType: "application/apply-patch+yaml", text: text,
		body: fmt.Sprintf(`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web-%d"},"spec":{"replicas":3,"selector":{"matchLabels":{"app":"web"}},`+
			`"template":{"metadata":{"labels":{"app":"web"},"annotations":{"example.com/build":%q}},"spec":{%s}}}}`, n, text, containers),
	}
}

func createDefinition(group, kind, spec string) call {
	return post(crdsPath, `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"%ss.%s"},`+
		`"spec":{"group":%[2]q,"scope":"Namespaced","names":{"plural":"%[1]ss","kind":%[3]q},"versions":[{"name":"v1","served":true,"storage":true,`+
		`"subresources":{"status":{}},"schema":{"openAPIV3Schema":{"type":"object","properties":{"spec":%[4]s,"status":{"type":"object"}}}}}]}}`,
		strings.ToLower(kind), group, kind, spec)
}

// widgetSpec has defaults, patterns, a keyed list and CEL rules.
var widgetSpec = compact(`{"type":"object","required":["origin"],"x-kubernetes-validations":[{"rule":"self.min <= self.max"}],"properties":{
	"origin":{"type":"string","maxLength":63,"pattern":"^[a-z-]+$"},"min":{"type":"integer","default":1},"max":{"type":"integer","maximum":100},
	"mode":{"type":"string","enum":["Fast","Safe"],"default":"Safe"},"settings":{"type":"object","additionalProperties":{"type":"string"}},
	"ports":{"type":"array","maxItems":16,"x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["name"],"items":{
		"type":"object","required":["name"],"x-kubernetes-validations":[{"rule":"self.port > 0"}],
		"properties":{"name":{"type":"string"},"port":{"type":"integer"},"protocol":{"type":"string","default":"TCP"}}}}}}`)

func createWidget(n int) call {
	q := post(widgetsPath, `{"apiVersion":"bench.example.com/v1","kind":"Widget","metadata":{"name":"widget-%d","labels":{"app":"web"}},"spec":{"origin":%q,"max":5,`+
		`"settings":{"region":"north","size":"large","owner":"shop"},"ports":[{"name":"http","port":80},{"name":"https","port":443},{"name":"metrics","port":9090}]}}`, n, mark)
	q.text = mark
	return q
}

// largeSpec returns a schema of 400 described fields, as operators have. No two are equal, so none can be shared.
func largeSpec(n int) string {
	sections := make([]string, 20)
	for i := range sections {
		fields := make([]string, 20)
		for j := range fields {
			fields[j] = fmt.Sprintf(`"field%d":{"type":"string","maxLength":%d,"description":"Field %[1]d of section %[3]d sets how kind %[4]d behaves. It is optional."}`, j, 64+n, i, n)
		}
		sections[i] = fmt.Sprintf(`"section%d":{"type":"object","properties":{%s}}`, i, strings.Join(fields, ","))
	}
	return `{"type":"object","properties":{` + strings.Join(sections, ",") + `}}`
}
