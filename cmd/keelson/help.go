package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// purposes orders the commands in the first help. One that is not here is listed last.
var purposes = []struct {
	heading  string
	commands []string
}{
	{"Serve", []string{"apiserver", "host", "cluster", "run", "envtest"}},
	{"Share and keep", []string{"user", "rotate", "backup", "restore", "migrate"}},
	{"Explain", []string{"why", "who-can", "why-stuck", "top", "du", "history", "undo", "timeline"}},
}

// usualFlags are those of the first help, each with words that fit on its line.
var usualFlags = [][2]string{
	{"data-dir=DIR", "where the objects and keys are kept (~/.keelson)"},
	{"secure-port=PORT", "the port (6443)"},
	{"bind-address=IP", "the address to listen on (127.0.0.1)"},
	{"external-hostname=NAME", "the name by which others reach it"},
	{"tls-san=NAME", "a further name or address for its certificate"},
	{"kubernetes-version=1.37", "the release of Kubernetes to serve (1.34)"},
	{"simulate=all", "run workloads on simulated nodes"},
	{"apply=PATH", "manifests to apply at the start"},
	{"backup-dir=DIR", "take a backup each day"},
	{"etcd-servers=URL", "keep the objects in etcd, or in SQL through kine"},
}

// addHelp gives the root a help that fits on a screen, and the topic flags with all the rest. It comes after all other commands.
func addHelp(root *cobra.Command) {
	usual := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		switch {
		case cmd == root:
			printFirstHelp(cmd.OutOrStdout(), root)
		case cmd.Name() == "flags" && cmd.Parent() == root:
			printAllFlags(cmd.OutOrStdout(), root.Flags())
		default:
			usual(cmd, args)
		}
	})
	root.AddCommand(&cobra.Command{Use: "flags", Short: "Every flag of the server", Example: "  keelson help flags", Hidden: true})
}

func printFirstHelp(out io.Writer, root *cobra.Command) {
	fmt.Fprintf(out, "%s\n\nExamples:\n%s\n", root.Long, root.Example)
	rest := slices.DeleteFunc(slices.Clone(root.Commands()), func(c *cobra.Command) bool { return c.Hidden })
	for _, purpose := range purposes {
		fmt.Fprintf(out, "\n%s:\n", purpose.heading)
		for _, name := range purpose.commands {
			if i := slices.IndexFunc(rest, func(c *cobra.Command) bool { return c.Name() == name }); i >= 0 {
				fmt.Fprintf(out, "  %-10s %s\n", name, rest[i].Short)
				rest = slices.Delete(rest, i, i+1)
			}
		}
	}
	var others []string
	for _, c := range rest {
		others = append(others, c.Name())
	}
	fmt.Fprintf(out, "\nAlso: %s\n\nFlags:\n", strings.Join(others, ", "))
	for _, flag := range usualFlags {
		fmt.Fprintf(out, "  --%-25s %s\n", flag[0], flag[1])
	}
	fmt.Fprintln(out, "\nIt takes kube-apiserver's flags too: keelson help flags lists all.")
}

func printAllFlags(out io.Writer, flags *pflag.FlagSet) {
	fmt.Fprintf(out, "The flags of keelson:\n\n%s", flags.FlagUsages())
}
