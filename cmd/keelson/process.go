package main

import (
	"flag"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"strconv"

	"k8s.io/klog/v2"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/controlplane"
)

// configureProcess applies the settings that belong to the whole process, and returns its logger.
func configureProcess(c config.Process, out io.Writer) (*slog.Logger, error) {
	if c.ProfileBlocking {
		runtime.SetBlockProfileRate(1)
	}
	options := &slog.HandlerOptions{Level: -slog.Level(c.Verbosity)}
	logger := slog.New(slog.NewTextHandler(out, options))
	if c.LogFormat == "json" {
		logger = slog.New(slog.NewJSONHandler(out, options))
	}
	// Libraries log through klog and the standard logger. klog checks a verbosity of its own first.
	slog.SetDefault(logger)
	klog.SetSlogLogger(logger)
	var klogFlags flag.FlagSet
	klog.InitFlags(&klogFlags)
	return logger, klogFlags.Set("v", strconv.Itoa(int(c.Verbosity)))
}

// printVersion answers --version as kube-apiserver does, and reports whether it was asked.
func printVersion(c config.Process, out io.Writer) bool {
	switch c.PrintVersion {
	case "true":
		fmt.Fprintln(out, "Kubernetes", controlplane.Version().GitVersion)
	case "raw":
		fmt.Fprintf(out, "%#v\n", controlplane.Version())
	default:
		return false
	}
	return true
}
