package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// conditions names the programs and the hardware of a run.
func (b *bench) conditions(ctx context.Context) (string, error) {
	var programs []string
	for _, p := range [][3]string{{"keelson", b.keelson, "version"}, {"kube-apiserver", b.kubeAPIServer, "--version"}, {"etcd", b.etcd, "--version"}} {
		if p[1] == "" {
			continue
		}
		out, err := exec.CommandContext(ctx, p[1], p[2]).Output()
		if err != nil {
			return "", fmt.Errorf("cannot run %s: %w", p[1], err)
		}
		version := regexp.MustCompile(`^\S+ (?:Version: )?([^\s,]+)`).FindSubmatch(out)
		if version == nil {
			return "", fmt.Errorf("%s does not say its version", p[1])
		}
		programs = append(programs, p[0]+" "+string(version[1]))
	}
	memory, err := procBytes("/proc/meminfo", "MemTotal")
	if err != nil {
		return "", fmt.Errorf("the benchmark needs Linux: %w", err)
	}
	processor, _ := procField("/proc/cpuinfo", "model name") // which not every architecture has
	load, err := os.ReadFile("/proc/loadavg")
	busy, _, _ := strings.Cut(string(load), " ")
	return fmt.Sprintf("%s; %d cores of %s, %.0f GB; load average %s before the run; scale %g.",
		strings.Join(programs, ", "), runtime.NumCPU(), cmp.Or(processor, runtime.GOARCH), memory/1e9, busy, b.scale), err
}

// procField returns the value on a line of the form "name: value".
func procField(path, name string) (string, error) {
	data, err := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value), nil
		}
	}
	return "", cmp.Or(err, fmt.Errorf("%s has no %s", path, name))
}

func procBytes(path, name string) (float64, error) {
	text, err := procField(path, name)
	if err != nil {
		return 0, err
	}
	kibibytes, err := strconv.ParseFloat(strings.TrimSuffix(text, " kB"), 64)
	return kibibytes * 1024, err
}

// processCPU returns a process's user and system time.
func processCPU(pid int) (time.Duration, error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	const userField, tick = 11, 10 * time.Millisecond
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	var user, system time.Duration
	_, err = fmt.Sscan(fields[userField]+" "+fields[userField+1], &user, &system)
	return (user + system) * tick, err
}
