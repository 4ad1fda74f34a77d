package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/storage/history"
)

// A changeSelection has the flags by which history and timeline choose changes.
type changeSelection struct {
	since         string
	allNamespaces bool
}

func (s *changeSelection) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.since, "since", "", "Begin a while ago (10m), at a time (2026-01-31T14:05:00Z, 14:05) or after a revision (412).")
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "Take every namespace, and the objects that are in none.")
}

// reader completes a query with the flags and with types that commas divide, and returns its reader and its namespace.
func (s *changeSelection) reader(cmd *cobra.Command, server *kubeconfig, types string, q history.Query) (_ *history.Reader, namespace string, err error) {
	if cmd.Flags().Changed("since") {
		if q.Since, err = history.ParseSince(s.since, time.Now()); err != nil {
			return nil, "", fmt.Errorf("--since is %q: %w", s.since, err)
		}
	}
	client, resources, namespace, err := server.historyClient(cmd.Context())
	if err != nil {
		return nil, "", err
	}
	if !s.allNamespaces {
		q.Namespace = namespace
	}
	for kind := range strings.FieldsFuncSeq(types, func(r rune) bool { return r == ',' }) {
		resource, err := resources.Find(kind)
		if err != nil {
			return nil, "", err
		}
		q.Types = append(q.Types, resource)
	}
	return client.NewReader(resources, q), q.Namespace, nil
}

// changesOptions are the flags of a history that has one line for each change.
type changesOptions struct {
	changeSelection
	user          string
	follow, diffs bool
}

func (o *changesOptions) addFlags(cmd *cobra.Command) {
	o.changeSelection.addFlags(cmd)
	cmd.Flags().StringVar(&o.user, "user", "", "List only this user's changes.")
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "Go on to list changes as they are made.")
	cmd.Flags().BoolVar(&o.diffs, "diff", false, "Show each change's diff, as for one object.")
}

func (o *changesOptions) narrows() bool {
	return o.since != "" || o.user != "" || o.follow || o.allNamespaces
}

func (o *historyOptions) listChanges(cmd *cobra.Command, types, name string) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	if o.many.follow && o.output == "yaml" {
		return errors.New("--follow goes with -o json, but not with -o yaml")
	}
	reader, _, err := o.many.reader(cmd, o.server, types, history.Query{Name: name, User: o.many.user, Shown: o.shown})
	if err != nil {
		return err
	}
	changes, err := reader.Read(ctx)
	if err != nil {
		return err
	}
	if o.last > 0 {
		changes.Writes = changes.Writes[max(0, len(changes.Writes)-o.last):]
	}
	table := &history.Table{
		Printer: history.Printer{Colour: wantsColour(out), Zone: time.Local}, Namespaces: o.many.allNamespaces, Diffs: o.many.diffs || name != "",
	}
	var noted []string
	show := func(changes *history.Changes) error {
		err := o.printChanges(out, table, changes)
		for _, note := range changes.Notes {
			if !slices.Contains(noted, note) {
				fmt.Fprintln(cmd.ErrOrStderr(), note)
				noted = append(noted, note)
			}
		}
		return err
	}
	if err := show(changes); err != nil {
		return err
	}
	if !o.many.follow {
		if len(changes.Writes) == 0 && o.output == "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "No changes found.")
		}
		return nil
	}
	err = reader.Follow(ctx, show)
	if ctx.Err() != nil {
		return nil // the user has ended it
	}
	return err
}

func (o *historyOptions) printChanges(out io.Writer, table *history.Table, changes *history.Changes) error {
	if o.output == "" {
		return table.Print(out, changes.Writes)
	}
	if !o.many.follow {
		return encodeAs(o.output, out, changes)
	}
	lines := json.NewEncoder(out)
	for _, write := range changes.Writes {
		if err := lines.Encode(write); err != nil {
			return err
		}
	}
	return nil
}
