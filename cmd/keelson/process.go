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
	"github.com/keelson/keelson/internal/level"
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

// printVersion answers --version as kube-apiserver does.
func printVersion(cfg *config.Config, out io.Writer) error {
	l, err := chosenLevel(cfg.Level)
	if err != nil {
		return err
	}
	if cfg.Process.PrintVersion == "raw" {
		fmt.Fprintf(out, "%#v\n", controlplane.Version(l))
	} else {
		fmt.Fprintln(out, "Kubernetes", controlplane.Version(l).GitVersion)
	}
	return nil
}

// chosenLevel returns the level that the flags and the environment choose, without regard to a data directory.
func chosenLevel(choice level.Choice) (level.Level, error) {
	choice, err := choice.OrEnvironment()
	if err != nil {
		return level.Level{}, err
	}
	return choice.Resolve(0)
}
