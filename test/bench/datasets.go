package main

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// fillers is how many clients fill a server. Many share an fsync, which makes it quicker.
const fillers = 64

func likePods(count int) func(*server) func() stored {
	return func(s *server) func() stored {
		return func() stored {
			s.parallel(fillers, 0, upTo(count), func(n int) error { return s.user.do(s.ctx, createPod(n)) })
			return stored{count, getPod, listOf(podsPath, count)}
		}
	}
}

func randomSecrets(count int) func(*server) func() stored {
	const path = "/api/v1/namespaces/bench/secrets"
	get := func(n int) call { return call{path: fmt.Sprint(path, "/secret-", n), text: mark, times: 1} }
	return func(s *server) func() stored {
		return func() stored {
			s.parallel(fillers, 0, upTo(count), func(n int) error {
				key := base64.StdEncoding.EncodeToString(seeded(n).bytes(2048))
				return s.user.do(s.ctx, post(path, `{"metadata":{"name":"secret-%d","annotations":{"example.com/origin":%q}},"data":{"key":%q}}`, n, mark, key))
			})
			return stored{count, get, listOf(path, count)}
		}
	}
}

// runningPods are those of many Deployments that differ from each other. The Deployments take turns, so that no Pod follows its sibling.
func runningPods(count int) func(*server) func() stored {
	const replicas, perNamespace, perNode = 20, 25, 30
	deployments := make([]deployment, (count+replicas-1)/replicas)
	for i := range deployments {
		deployments[i] = randomDeployment(i, fmt.Sprint("team-", i/perNamespace))
	}
	pathOf := func(n int) string {
		d := &deployments[n%len(deployments)]
		return d.podsPath() + "/" + d.podName(n)
	}
	return func(s *server) func() stored {
		for i := 0; i < len(deployments); i += perNamespace {
			s.check(s.createNamespace(deployments[i].namespace))
		}
		return func() stored {
			s.parallel(fillers, 0, upTo(count), func(n int) error {
				d, node := &deployments[n%len(deployments)], seeded(n).IntN(count/perNode+1)
				create := post(d.podsPath(), `{"metadata":{"name":%q,%s},"spec":{"nodeName":%q,%s}}`, d.podName(n), d.metadata, nodeName(node), d.spec)
				return s.inOrder(create, patchRunning(pathOf(n), n, node, d.containers))
			})
			return stored{count, func(n int) call { return call{path: pathOf(n), text: mark, times: 1} }, listOf("/api/v1/pods", count)}
		}
	}
}

// A deployment is what its Pods have in common. The metadata and the spec are members of JSON objects.
type deployment struct {
	namespace, replicaSet string
	metadata, spec        string
	containers            []container
}

type container struct{ name, image string }

func (d *deployment) podsPath() string { return "/api/v1/namespaces/" + d.namespace + "/pods" }

func (d *deployment) podName(n int) string {
	return d.replicaSet + "-" + strconv.FormatInt(int64(n), 36) + seeded(n).hex(1)
}

func randomDeployment(n int, namespace string) deployment {
	r := seeded(-n - 1)
	name, hash := r.word()+"-"+r.word(), r.hex(5)
	d := deployment{namespace: namespace, replicaSet: name + "-" + hash}
	d.metadata = fmt.Sprintf(`"generateName":"%s-","labels":{"app":%q,"pod-template-hash":%q,%s},"annotations":{"example.com/origin":%q,"checksum/config":%q},`+
		`"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":%[1]q,"uid":%[7]q,"controller":true,"blockOwnerDeletion":true}]`,
		d.replicaSet, name, hash, r.some(1, 4, func(i int) string { return fmt.Sprintf(`"%s%d":%q`, r.word(), i, r.word()) }), mark, r.hex(32), r.uid())
	volume := r.word()
	specs := r.some(1, 3, func(i int) string {
		c := container{fmt.Sprint(r.word(), i), fmt.Sprintf("example.com/%s/%s:%d.%d.%d", r.word(), r.word(), r.IntN(5), r.IntN(30), r.IntN(10))}
		d.containers = append(d.containers, c)
		args := r.some(0, 5, func(int) string { return fmt.Sprintf(`"--%s=%s"`, r.word(), r.word()) })
		env := r.some(0, 12, func(i int) string {
			if r.IntN(4) == 0 {
				return fmt.Sprintf(`{"name":"%s_%d","valueFrom":{"secretKeyRef":{"name":%q,"key":%q}}}`, strings.ToUpper(r.word()), i, r.word(), r.word())
			}
			return fmt.Sprintf(`{"name":"%s_%d","value":"%s.%s"}`, strings.ToUpper(r.word()), i, r.word(), r.word())
		})
		port := 1024*(i+1) + r.IntN(1024)
		probe := r.some(0, 1, func(int) string {
			return fmt.Sprintf(`"readinessProbe":{"httpGet":{"path":"/%s","port":%d}},`, r.word(), port)
		})
		return fmt.Sprintf(`{"name":%q,"image":%q,"args":[%s],"env":[%s],"ports":[{"containerPort":%d}],%s"resources":{"requests":{"cpu":"%dm","memory":"%dMi"}},`+
			`"volumeMounts":[{"name":%q,"mountPath":"/etc/%s"}]}`, c.name, c.image, args, env, port, probe, 10+r.IntN(990), 16+r.IntN(1000), volume, r.word())
	})
	d.spec = fmt.Sprintf(`"containers":[%s],"volumes":[{"name":%q,"configMap":{"name":%q}}]`, specs, volume, name)
	return d
}

// patchRunning is the status that a kubelet gives the nth Pod once it runs, with an address, times and container IDs of its own.
func patchRunning(path string, n, node int, containers []container) call {
	r := seeded(n)
	at := time.Now().Add(-time.Duration(r.IntN(30*24*3600)) * time.Second)
	later := func() string {
		at = at.Add(time.Duration(r.IntN(5)) * time.Second)
		return timestamp(at)
	}
	began := later()
	var conditions, statuses []string
	for _, name := range []string{"PodScheduled", "Initialized", "PodReadyToStartContainers", "ContainersReady", "Ready"} {
		conditions = append(conditions, fmt.Sprintf(`{"type":%q,"status":"True","reason":null,"lastTransitionTime":%q}`, name, later()))
	}
	for _, c := range containers {
		repository, _, _ := strings.Cut(c.image, ":")
		statuses = append(statuses, fmt.Sprintf(`{"name":%q,"image":%q,"imageID":"%s@sha256:%x","containerID":"containerd://%s","ready":true,"started":true,`+
			`"state":{"running":{"startedAt":%q}}}`, c.name, c.image, repository, sha256.Sum256([]byte(c.image)), r.hex(32), later()))
	}
	address := fmt.Sprintf("10.%d.%d.%d", n>>16&255, n>>8&255, n&255)
	q := patchOf(path+"/status?fieldManager=kubelet", `{"status":{"phase":"Running","startTime":%q,"hostIP":%q,"hostIPs":[{"ip":%[2]q}],"podIP":%[3]q,"podIPs":[{"ip":%[3]q}],`+
		`"conditions":[%[4]s],"containerStatuses":[%[5]s]}}`, began, nodeAddress(node), address, strings.Join(conditions, ","), strings.Join(statuses, ","))
	q.text = address
	return q
}

// A source makes the same random values in each run.
type source struct{ *rand.Rand }

func seeded(seed int) source { return source{rand.New(rand.NewPCG(uint64(seed), 1))} }

func (r source) bytes(count int) []byte {
	made := make([]byte, count)
	for i := range made {
		made[i] = byte(r.Uint32())
	}
	return made
}

func (r source) hex(bytes int) string { return hex.EncodeToString(r.bytes(bytes)) }

func (r source) uid() string {
	return strings.Join([]string{r.hex(4), r.hex(2), r.hex(2), r.hex(2), r.hex(6)}, "-")
}

func (r source) word() string {
	letters := r.bytes(4 + r.IntN(7))
	for i := range letters {
		letters[i] = 'a' + letters[i]%26
	}
	return string(letters)
}

// some joins between least and most items with commas.
func (r source) some(least, most int, item func(i int) string) string {
	items := make([]string, least+r.IntN(most-least+1))
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}
