package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controllers/lifecycle"
	"github.com/keelson/keelson/internal/controllers/simulate"
	"github.com/keelson/keelson/internal/level"
	"github.com/keelson/keelson/internal/storage/durable"
)

func envtestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "envtest",
		Short: "Print a folder for KUBEBUILDER_ASSETS, to run envtest suites with no download",
		Long: "Prepares a folder for controller-runtime's envtest, and prints its path.\n\n" +
			"Its kube-apiserver is this keelson, on the memory store. Its etcd is not etcd: it stores\n" +
			"nothing, and only answers the probe by which envtest sees that it has started. So a suite\n" +
			"that talks to etcd, or restarts the API server and expects its objects back, needs the real ones.",
		Example: "  KUBEBUILDER_ASSETS=$(keelson envtest) go test ./...\n" +
			"  KUBEBUILDER_ASSETS=$(keelson envtest --kubernetes-version=1.37 --lifecycle-controllers=all) go test ./...",
		Args: cobra.NoArgs,
	}
	dir := cmd.Flags().String("dir", "", "The folder to prepare. The default is one in the user's cache directory.")
	version := cmd.Flags().String("kubernetes-version", "", "The release of Kubernetes to serve: "+level.ListReleases()+" or latest. "+
		"The default is $"+level.Variable+", now or else when the suite runs, or else "+level.Default.String()+".")
	prepare := addEnvtestSettings(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		prepared, err := prepare(*dir, *version)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), prepared)
		}
		return err
	}
	cmd.AddCommand(etcdProbeCommand(), envtestUseCommand())
	return cmd
}

// addEnvtestSettings gives a command the flags for a suite's servers, and returns what prepares their folder. dir and version may be empty.
func addEnvtestSettings(cmd *cobra.Command) func(dir, version string) (string, error) {
	terms := cmd.Flags().StringSlice("lifecycle-controllers", nil,
		"Controllers to run, which envtest has none of: all, none, NAME or -NAME, among "+strings.Join(lifecycle.Names(), ", ")+".")
	parts := cmd.Flags().StringSlice("simulate", nil,
		"Parts of a cluster to simulate: all, none, or among "+strings.Join(simulate.Names(), ", ")+". Any part makes all the default of --lifecycle-controllers.")
	count := cmd.Flags().Int("simulated-nodes", simulate.DefaultNodes, "How many nodes --simulate=nodes registers.")
	rulesFile := cmd.Flags().String("simulated-pod-rules", "", "A file of rules that say what becomes of Pods on simulated nodes. Each server reads it as it starts.")
	latency := cmd.Flags().Duration("write-latency", 0, "How long each write waits, for a suite that counts on etcd's pace.")
	return func(dir, version string) (string, error) {
		if *latency < 0 {
			return "", errors.New("--write-latency must not be negative")
		}
		var cfg config.Config
		if err := cfg.Simulate(*parts); err != nil {
			return "", fmt.Errorf("--simulate: %w", err)
		}
		controllers, err := lifecycle.Select(cfg.Lifecycle, *terms)
		if err != nil {
			return "", fmt.Errorf("--lifecycle-controllers: %w", err)
		}
		settings := "--lifecycle-controllers=" + strings.Join(append([]string{"none"}, controllers...), ",")
		if *count < 1 {
			return "", fmt.Errorf("--simulated-nodes is %d: it must be above 0", *count)
		}
		if cmd.Flags().Changed("simulated-nodes") {
			cfg.Simulation.Nodes = *count
		}
		cfg.Simulation.PodRulesFile = *rulesFile
		simulation, err := simulationSettings(cfg.Simulation)
		if err != nil {
			return "", err
		}
		settings += simulation + " --pod-deletion-pause=" + config.TestPodDeletionPause.String()
		if *latency > 0 {
			settings += " --write-latency=" + latency.String()
		}
		var choice level.Choice
		if version != "" {
			if choice.Release, err = level.ParseRelease(version); err != nil {
				return "", fmt.Errorf("--kubernetes-version: %w", err)
			}
		}
		if choice, err = choice.OrEnvironment(); err != nil {
			return "", err
		}
		if choice.Release != 0 {
			settings += " --kubernetes-version=" + choice.Release.String()
		}
		prepared, err := prepareAssets(dir, settings)
		if err != nil {
			return "", fmt.Errorf("cannot prepare a folder for envtest: %w", err)
		}
		return prepared, nil
	}
}

// simulationSettings checks a simulation now, and not when a suite runs. It returns its flags, each after a space.
func simulationSettings(c simulate.Config) (settings string, _ error) {
	if _, err := simulate.NewKubelets(c, nil); err != nil || len(c.Parts) == 0 {
		return "", err
	}
	settings = " --simulate=" + strings.Join(c.Parts, ",")
	if c.Nodes != 0 {
		settings += fmt.Sprint(" --simulated-nodes=", c.Nodes)
	}
	if c.PodRulesFile == "" {
		return settings, nil
	}
	path, err := filepath.Abs(c.PodRulesFile)
	return settings + " --simulated-pod-rules='" + strings.ReplaceAll(path, "'", `'\''`) + "'", err
}

// assetMark is in each script, so that a real program of the same name is never replaced.
const assetMark = "#!/bin/sh\n# Made by keelson envtest.\n"

// prepareAssets replaces each file in one step, since suites may be running from the folder.
// settings are flags for the server, quoted for the shell.
func prepareAssets(dir, settings string) (string, error) {
	if runtime.GOOS == "windows" {
		return "", errors.New("its programs are shell scripts, which Windows does not run: use the package keelsontest")
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("%w: set --dir", err)
		}
		id := sha256.Sum256([]byte(self + "\x00" + settings))
		dir = filepath.Join(cache, "keelson", fmt.Sprintf("envtest-%x", id[:6]))
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return "", err
	}
	const kept = "keelson-envtest"
	scripts := map[string]string{
		"kube-apiserver": "apiserver " + settings + ` "$@" --storage-backend=memory`,
		"etcd":           `envtest etcd-probe "$@"`,
	}
	for name := range scripts {
		if old, err := os.ReadFile(filepath.Join(dir, name)); err == nil && !strings.HasPrefix(string(old), assetMark) {
			return "", fmt.Errorf("%s has its own %s: choose another --dir", dir, name)
		}
	}
	for name, arguments := range scripts {
		script := assetMark + `exec "$(dirname "$0")/` + kept + `" ` + arguments + "\n"
		if err := durable.WriteFile(filepath.Join(dir, name), []byte(script), 0o755); err != nil {
			return "", err
		}
	}
	return dir, errors.Join(keepProgram(self, filepath.Join(dir, kept)), linkKubectl(dir))
}

// keepProgram links or copies the program, which go run would remove.
func keepProgram(self, path string) error {
	temporary := fmt.Sprintf("%s.%d", path, os.Getpid())
	if os.Link(self, temporary) == nil {
		defer os.Remove(temporary) // which a rename leaves, if both names are of one file
		return os.Rename(temporary, path)
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, program, 0o755)
}
