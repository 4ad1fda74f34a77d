package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/config"
	"github.com/keelson/keelson/internal/config/flags"
	"github.com/keelson/keelson/internal/controlplane"
	"github.com/keelson/keelson/internal/host"
	"github.com/keelson/keelson/internal/level"
)

// addCheck gives the apiserver command --check. recorded are the server's flags, once the command has parsed them.
func addCheck(cmd *cobra.Command, commandLine []string, recorded *[]string) {
	asked := cmd.Flags().Bool("check", false, "Start nothing and write nothing, but list every flag, file and stored object that would stand in the way.")
	serve := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, extra []string) error {
		if *asked {
			return check(cmd, *recorded)
		}
		return serve(cmd, extra)
	}
	// The parser stops at the first bad flag, which may come before --check, and the others are wanted too.
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		isCheck := func(arg string) bool { return arg == "--check" || arg == "--check=true" }
		if !slices.ContainsFunc(commandLine, isCheck) {
			return flagError(cmd, err)
		}
		args := slices.DeleteFunc(slices.Clone(commandLine), isCheck)
		if i := slices.Index(args, cmd.Name()); cmd.HasParent() && i >= 0 {
			args = slices.Delete(args, i, i+1)
		}
		return check(cmd, args)
	})
}

// check prints a line for each obstacle to a start with the arguments, and fails if there is any.
func check(cmd *cobra.Command, args []string) error {
	// The libraries would report on the issuers that are not being called.
	if _, err := configureProcess(config.Process{}, io.Discard); err != nil {
		return err
	}
	warnings := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	var lines []string
	seen := map[string]bool{}
	for _, obstacle := range obstacles(cmd.Context(), args, warnings) {
		for line := range strings.SplitSeq(obstacle.Error(), "\n") {
			if !seen[line] {
				lines, seen[line] = append(lines, line), true
			}
		}
	}
	for _, line := range lines {
		if strings.ContainsFunc(line, unicode.IsControl) {
			line = strconv.Quote(line)
		}
		fmt.Fprintln(cmd.OutOrStdout(), line)
	}
	switch len(lines) {
	case 0:
		fmt.Fprintln(cmd.OutOrStdout(), "nothing stands in the way")
		return nil
	case 1:
		return errors.New("1 problem stands in the way")
	}
	return fmt.Errorf("%d problems stand in the way", len(lines))
}

// obstacles goes on after a bad flag as if that had not been given.
func obstacles(ctx context.Context, args []string, warnings *slog.Logger) []error {
	cfg := config.APIServerDefaults()
	good, errs := flags.Sift(args)
	if err := flags.Parse(&cfg, good); err != nil {
		return append(errs, err)
	}
	l, err := usableLevel(&cfg.Level)
	if err != nil {
		errs = append(errs, err)
	}
	errs = append(errs, host.Check(ctx, cfg, l, warnings)...)
	return append(errs, controlplane.CheckStored(ctx, cfg)...)
}

// usableLevel returns what is wrong with a choice, and reduces it to what can be served.
func usableLevel(choice *level.Choice) (level.Level, error) {
	asked, unknownRelease := choice.OrEnvironment()
	*choice = asked
	l, err := asked.Resolve(0)
	if err == nil {
		return l, unknownRelease
	}
	*choice = level.Choice{Release: cmp.Or(asked.Emulated, asked.Release), Gates: map[level.Gate]bool{}}
	for _, gate := range slices.Sorted(maps.Keys(asked.Gates)) {
		choice.Gates[gate] = asked.Gates[gate]
		if _, err := choice.Resolve(0); err != nil {
			delete(choice.Gates, gate)
		}
	}
	l, _ = choice.Resolve(0) // all that is left has just been tried
	return l, errors.Join(unknownRelease, err)
}
