package hosting

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/controllers/simulate/rules"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/testmode"
)

type list[T any] struct {
	Items []T `json:"items"`
}

func listOf[T any](items []T) list[T] { return list[T]{append([]T{}, items...)} }

// fork answers with the new Cluster, once that has its objects.
func (c testCall) fork() (any, error) {
	var body struct {
		Name string `json:"name"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	wanted := &Cluster{ObjectMeta: metav1.ObjectMeta{Name: body.Name}, Spec: ClusterSpec{From: c.cluster.Name, FromUID: c.cluster.UID}}
	if body.Name == "" {
		wanted.GenerateName = "fork-"
	}
	created, err := c.fleet.clusters.Create(c.ctx, wanted)
	if err != nil {
		return nil, err
	}
	opened, err := c.fleet.acquire(c.ctx, created.Name)
	if err != nil {
		return nil, err
	}
	opened.leave()
	created.SetGroupVersionKind(clusterKind())
	return created, nil
}

func (c testCall) inject() (any, error) {
	var fault testmode.Fault
	if err := c.decode(&fault); err != nil {
		return nil, err
	}
	return c.test.Inject(fault)
}

// chosenFault returns the one that the parameter id names.
func (c testCall) chosenFault() (testmode.Injected, error) {
	id, _ := strconv.Atoi(c.query.Get("id"))
	fault, found := c.test.Fault(id)
	if !found {
		return fault, fmt.Errorf("no fault has the id %q", c.query.Get("id"))
	}
	return fault, nil
}

func (c testCall) faults() (any, error) {
	if c.query.Has("id") {
		return c.chosenFault()
	}
	var all []testmode.Injected
	for {
		fault, found := c.test.Fault(len(all) + 1)
		if !found {
			return listOf(all), nil
		}
		all = append(all, fault)
	}
}

func (c testCall) lift() (any, error) {
	id := 0
	if c.query.Has("id") {
		fault, err := c.chosenFault()
		if err != nil {
			return nil, err
		}
		id = fault.ID
	}
	c.test.Lift(id)
	return c.faults()
}

func (c *testCluster) beginOutage() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.endOutage == nil {
		c.endOutage = c.Outage()
	}
}

func (c *testCluster) finishOutage() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.endOutage != nil {
		c.endOutage()
		c.endOutage = nil
	}
}

type clockBody struct {
	Time time.Time       `json:"time,omitzero"`
	Step metav1.Duration `json:"step,omitzero"`
}

func (c testCall) clock() (any, error) { return clockBody{Time: c.test.Now().UTC()}, nil }

// setClock stops the clock at a time, by default the one that it shows, plus a step.
func (c testCall) setClock() (any, error) {
	var body clockBody
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	c.test.mu.Lock()
	defer c.test.mu.Unlock()
	if body.Time.IsZero() {
		body.Time = c.test.Now()
	}
	c.test.SetClock(stoppedClock(body.Time.Add(body.Step.Duration)))
	return c.clock()
}

func (c testCall) settle() (any, error) {
	var body struct {
		Quiet *metav1.Duration `json:"quiet"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if body.Quiet != nil {
		return nil, c.test.AwaitQuiet(c.ctx, body.Quiet.Duration)
	}
	return nil, c.test.Settle(c.ctx)
}

func (c testCall) requests() (any, error) {
	q := c.query
	match := testmode.Match{User: q.Get("user"), Group: q.Get("group"), Resource: q.Get("resource"), Namespace: q.Get("namespace"), Name: q.Get("name")}
	for _, verbs := range q["verbs"] {
		match.Verbs = append(match.Verbs, strings.Split(verbs, ",")...)
	}
	requests, err := c.test.Requests(match)
	return listOf(requests), err
}

func (c testCall) privileges() (any, error) { return c.test.Privileges(c.query.Get("user")) }

func (c testCall) routes() (any, error) { return listOf(c.test.Routes()), nil }

func (c testCall) setRoute() (any, error) {
	var route testmode.Route
	if err := c.decode(&route); err != nil {
		return nil, err
	}
	if err := c.test.SetRoute(route); err != nil {
		return nil, err
	}
	return c.routes()
}

func (c testCall) setPodRules() (any, error) {
	var body struct {
		Rules []rules.Rule `json:"rules"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return nil, c.test.SetPodRules(c.ctx, body.Rules)
}

func (c testCall) setNode() (any, error) {
	var body struct {
		Name    string `json:"name"`
		Stopped bool   `json:"stopped"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return nil, c.test.SetStopped(c.ctx, body.Name, body.Stopped)
}

func (c testCall) serverLog() (any, error) {
	return map[string]string{"text": c.test.log.String()}, nil
}

func (c testCall) apply() (any, error) {
	var manifests testmode.Manifests
	if err := c.decode(&manifests); err != nil {
		return nil, err
	}
	config, err := c.adminConfig()
	if err != nil {
		return nil, err
	}
	return nil, c.test.Apply(c.ctx, config, manifests)
}

// addUser answers with a kubeconfig for any user, or for the ServiceAccount of some RBAC files.
func (c testCall) addUser() (any, error) {
	var body struct {
		testmode.Identity
		RBAC []string `json:"rbac"`
	}
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	who := body.Identity
	if (who.User == "") == (len(body.RBAC) == 0) || who.User == "" && len(who.Groups) > 0 {
		return nil, errors.New("give either a user's name and its groups, or the paths of RBAC files")
	}
	if len(body.RBAC) > 0 {
		config, err := c.adminConfig()
		if err != nil {
			return nil, err
		}
		if who, err = c.test.ApplyRBAC(c.ctx, config, body.RBAC); err != nil {
			return nil, err
		}
	}
	pair, err := c.plane.Authority.Current().CA.IssueClient(who.User, who.Groups...)
	if err != nil {
		return nil, err
	}
	connection := c.fleet.site.Connection()
	connection.Server = "https://" + c.host + Prefix + c.cluster.Name
	data, err := host.Kubeconfig(c.cluster.Name, who.User, connection, pair)
	if err != nil {
		return nil, err
	}
	data, err = yaml.YAMLToJSON(data)
	return json.RawMessage(data), err
}
