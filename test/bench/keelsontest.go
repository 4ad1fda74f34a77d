package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// keelsontest runs this package's Go benchmarks, since what they measure needs a test to run in.
func (b *bench) keelsontest(ctx context.Context) (table, error) {
	cmd := exec.CommandContext(ctx, "go", "test", "-vet=off", "-run=^$", "-bench=.", fmt.Sprint("-benchtime=", b.span(time.Second)),
		"github.com/keelson/keelson/test/bench")
	cmd.Env = append(os.Environ(), "KEELSON_REFERENCE_BIN=")
	if b.kubeAPIServer != "" {
		apiServer, err := filepath.Abs(b.kubeAPIServer)
		if err != nil {
			return nil, err
		}
		etcd, err := filepath.Abs(b.etcd)
		if err != nil {
			return nil, err
		}
		cmd.Env = append(cmd.Env, "KEELSON_REFERENCE_BIN="+filepath.Dir(apiServer), "TEST_ASSET_KUBE_APISERVER="+apiServer, "TEST_ASSET_ETCD="+etcd)
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, out)
	}
	return goBenchmarks(string(out)), nil
}

// goBenchmarks reads lines of a name, the number of runs, and values that are each followed by their unit.
func goBenchmarks(out string) table {
	labels := map[string]string{
		"BenchmarkKeelsontestStart": "`Start` with no options, after the process's first",
		"BenchmarkKeelsontestFork":  "`Fork` of 100 CRDs and 1,000 objects",
		"BenchmarkEnvtestStart":     "envtest's start, with no CRDs",
	}
	figures := table{{"", "runs", "fastest", "median", "CPU time", "allocated"}}
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		if len(fields) < 4 {
			continue
		}
		name, _, _ := strings.Cut(fields[0], "-")
		values := map[string]string{}
		for i := 2; i+1 < len(fields); i += 2 {
			if value, err := strconv.ParseFloat(fields[i], 64); err == nil && fields[i+1] == "B/op" {
				values[fields[i+1]] = megabytes(value)
			} else if err == nil {
				values[fields[i+1]] = seconds(value / 1000)
			}
		}
		if labels[name] != "" {
			figures = append(figures, []string{labels[name], fields[1], values["fastest-ms"], values["median-ms"], values["cpu-ms/op"], values["B/op"]})
		}
	}
	return figures
}
