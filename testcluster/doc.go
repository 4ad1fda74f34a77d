// Package testcluster gives each test a Kubernetes API server of its own, and adds no dependency to a project.
//
//	cluster := testcluster.Start(t, testcluster.Options{CRDs: []string{"config/crd/bases"}})
//	config, err := clientcmd.RESTConfigFromKubeConfig(cluster.KubeconfigBytes())
//
// The clusters are in one keelson host, which is started at the first need and exits with the test binary, however that ends.
// The program is $KEELSON_BIN, or else the keelson on PATH. Failing both, the one of this module's
// version is built once with go install, into the user's cache directory.
//
// It offers what the package keelsontest does, under the same names, except for what must be in the server's process:
// Go types, admission functions and the in-memory transport. Where that has a rest.Config, this has a kubeconfig.
// Nothing schedules or runs pods, unless [Options.Simulate] says so.
//
// A method that takes a testing.TB fails that test if it cannot do its job. One that takes none and returns
// no error fails the test that the cluster was started or forked for, or panics if it is from [New].
package testcluster
