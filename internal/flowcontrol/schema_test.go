package flowcontrol

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/keelson/keelson/internal/controllers/controllertest"
	"github.com/keelson/keelson/internal/request"
)

const (
	levelSpec  = `"spec":{"type":"Limited","limited":{"limitResponse":{"type":"Reject"}}}`
	schemaSpec = `"spec":{"matchingPrecedence":%d,"priorityLevelConfiguration":{"name":%q},
		"rules":[{"subjects":[%s],"nonResourceRules":[{"verbs":["*"],"nonResourceURLs":["*"]}]}]}`
)

// classifier returns a function that checks in which schema a service account's request is put.
func classifier(c *controllertest.Cluster) (expect func(schema string)) {
	controller, err := New(Config{Fair: true, MaxReading: 10}, c.Manager.Registry)
	c.Must(err)
	r := &request.Request{
		Request: httptest.NewRequest(http.MethodGet, "/version", nil), Verb: "get",
		User: &user.DefaultInfo{Name: "system:serviceaccount:a:robot", Groups: []string{"robots"}},
	}
	return func(want string) {
		c.Helper()
		if got, _ := controller.classify(r); got.name != want {
			c.Errorf("the schema is %q, want %q", got.name, want)
		}
	}
}

func TestFirstMatchingSchemaWins(t *testing.T) {
	c := controllertest.Start(t, func(*controllertest.Cluster) {})
	expect := classifier(c)
	c.Create("prioritylevelconfigurations level", levelSpec)
	for _, s := range []struct {
		name           string
		precedence     int
		level, subject string
		want           string
	}{
		{"anyone", 1000, "level", `{"kind":"User","user":{"name":"*"}}`, "anyone"},
		{"group", 900, "level", `{"kind":"Group","group":{"name":"robots"}}`, "group"},
		{"account", 900, "level", `{"kind":"ServiceAccount","serviceAccount":{"namespace":"a","name":"*"}}`, "account"},
		{"namesake", 50, "level", `{"kind":"User","user":{"name":"robots"}}`, "account"},
		{"dangling", 40, "later", `{"kind":"User","user":{"name":"system:serviceaccount:a:robot"}}`, "account"},
	} {
		c.Create("flowschemas "+s.name, fmt.Sprintf(schemaSpec, s.precedence, s.level, s.subject))
		expect(s.want)
	}
	c.Create("prioritylevelconfigurations later", levelSpec)
	expect("dangling")
	c.Patch("flowschemas dangling", `{"spec":{"matchingPrecedence":950}}`)
	expect("account")
	c.Delete("flowschemas account", metav1.DeletePropagationBackground)
	expect("group")
}

func TestSchemaCostsNoMoreAmongMany(t *testing.T) {
	controllertest.ExpectFlat(t, func(*controllertest.Cluster) {}, func(c *controllertest.Cluster, size int) func(int) {
		expect := classifier(c)
		c.Create("prioritylevelconfigurations level", levelSpec)
		c.Fill(size, "flowschemas old", fmt.Sprintf(schemaSpec, 10, "level", `{"kind":"User","user":{"name":"user-#"}}`))
		return func(n int) {
			c.Create(fmt.Sprint("flowschemas new", n), fmt.Sprintf(schemaSpec, 500-n, "level", `{"kind":"Group","group":{"name":"robots"}}`))
			expect(fmt.Sprint("new", n))
		}
	})
}
