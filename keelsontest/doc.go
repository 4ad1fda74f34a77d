// Package keelsontest gives each test a Kubernetes API server of its own, in the test's process.
//
//	env := keelsontest.Start(t, keelsontest.Options{CRDs: []string{"config/crd/bases"}})
//	client := kubernetes.NewForConfigOrDie(env.Config())
//
// The server is the whole of keelson, with RBAC, admission and the lifecycle controllers: garbage
// is collected and namespaces finish deleting. Nothing schedules or runs pods.
//
//   - [Env.Config], [Env.ConfigFor] and [Env.Kubeconfig] connect clients.
//   - [Env.Fork] copies a prepared server for each test. [New] makes one in TestMain.
//   - [Env.ServeWebhooks] answers admission and conversion webhooks.
//   - [Env.Settle] waits for the lifecycle controllers, in place of a sleep.
//   - [Env.AwaitQuiet] waits for the test's own, and [Options.InMemory] lets both run inside testing/synctest.
//   - [Env.Inject], [Env.Outage], [Env.Restart], [Env.DropWatches] and [Env.Compact] make things go wrong.
//   - [Env.Requests] says what clients have done.
//   - [Env.ConfigUnder] and [Env.Privileges] test an operator's RBAC files.
//   - [Options.Clock] and [Env.SetClock] control time.
//
// A method that takes a testing.TB fails that test if it cannot do its job.
package keelsontest
