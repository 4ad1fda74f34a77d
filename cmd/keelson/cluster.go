package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/keelson/keelson/internal/hosting"
	"github.com/keelson/keelson/internal/storage/backup"
)

func clusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cluster",
		Short: "Create, list and delete the clusters of a keelson host",
		Long:  "These commands find the host as kubectl does. kubectl get clusters works too.",
		Example: "  keelson cluster create red --kubernetes-version=1.37 --simulate=all\n  keelson cluster kubeconfig red > red.kubeconfig\n" +
			"  keelson cluster create preview --from=red --ttl=2h\n  keelson cluster list\n  keelson cluster delete preview",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(clusterCreateCommand(), clusterKubeconfigCommand(), clusterListCommand(), clusterDeleteCommand())
	return cmd
}

// onHost gives a command the flags that find a host, and has it run with a client of that.
func onHost(cmd *cobra.Command, run func(client *hosting.Client, args []string) error) *cobra.Command {
	server := addKubeconfig(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		config, err := server.config()
		if err != nil {
			return err
		}
		client, err := hosting.NewClient(config)
		if err != nil {
			return fmt.Errorf("cannot use the kubeconfig: %w", err)
		}
		return run(client, args)
	}
	return cmd
}

func oneCluster(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("name one cluster: see %s --help", cmd.CommandPath())
	}
	return nil
}

func clusterCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Create a cluster, and wait until it answers",
		Example: "  keelson cluster create preview --from=red --ttl=2h", Args: oneCluster,
	}
	var cluster hosting.Cluster
	spec, own := &cluster.Spec, cmd.Flags()
	own.StringVar(&spec.KubernetesVersion, "kubernetes-version", "", "The release to serve. The default is that of its origin or backup, else the host's.")
	own.StringSliceVar(&spec.Simulate, "simulate", nil, "The parts of a cluster to simulate, or all. The default is those of its origin, else none.")
	own.StringVar(&spec.From, "from", "", "A cluster whose objects it begins with.")
	file := own.String("from-backup", "", "A file of keelson backup whose objects it begins with.")
	ttl := own.Duration("ttl", 0, "How long until it is deleted. By default it stays.")
	own.StringToStringVarP(&cluster.Labels, "labels", "l", nil, "Labels of its object, as KEY=VALUE.")
	var size resource.QuantityValue
	own.Var(&size, "bytes", "A lower limit than the host's on the size of its database.")
	own.Int64Var(&spec.Limits.Objects, "objects", 0, "A lower limit than the host's on its objects.")
	own.Int64Var(&spec.Limits.Seats, "seats", 0, "A lower limit than the host's on the requests that it works on at once.")
	return onHost(cmd, func(client *hosting.Client, args []string) error {
		cluster.Name = args[0]
		if own.Changed("ttl") {
			spec.TTL = &metav1.Duration{Duration: *ttl}
		}
		if own.Changed("bytes") {
			spec.Limits.Bytes = &size.Quantity
		}
		var contents io.Reader
		if *file != "" {
			opened, release, err := openBackup(*file)
			if err != nil {
				return err
			}
			defer opened.Close()
			contents = opened
			if spec.KubernetesVersion == "" {
				spec.KubernetesVersion = release
			}
		}
		if err := client.Create(cmd.Context(), &cluster, contents); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "The cluster %s is ready. For its kubeconfig: keelson cluster kubeconfig %[1]s\n", cluster.Name)
		return nil
	})
}

// openBackup returns a backup's file, at its start, and its release of Kubernetes.
func openBackup(path string) (*os.File, string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	reader, err := backup.NewReader(io.NewSectionReader(file, 0, 1<<62))
	if err != nil {
		return nil, "", errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	release, err := reader.Level.Release()
	if err != nil {
		return nil, "", errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return file, release.String(), nil
}

func clusterKubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "kubeconfig NAME", Short: "Print an administrator's kubeconfig for a cluster",
		Example: "  keelson cluster kubeconfig red > red.kubeconfig", Args: oneCluster,
	}
	return onHost(cmd, func(client *hosting.Client, args []string) error {
		data, err := client.Kubeconfig(cmd.Context(), args[0])
		if err == nil {
			_, err = cmd.OutOrStdout().Write(data)
		}
		return err
	})
}

func clusterListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the clusters", Example: "  keelson cluster list -l team=shop", Args: cobra.NoArgs}
	output := cmd.Flags().StringP("output", "o", "", "json prints the objects in place of a table.")
	selector := cmd.Flags().StringP("selector", "l", "", "Only the clusters with these labels.")
	return onHost(cmd, func(client *hosting.Client, _ []string) error {
		if *output == "json" {
			data, err := client.List(cmd.Context(), *selector)
			if err == nil {
				_, err = cmd.OutOrStdout().Write(data)
			}
			return err
		} else if *output != "" {
			return fmt.Errorf("--output is %q: it can only be json", *output)
		}
		rows, err := client.Table(cmd.Context(), *selector)
		if err != nil {
			return err
		}
		out := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
		for _, row := range rows {
			fmt.Fprintln(out, strings.Join(row, "\t"))
		}
		return out.Flush()
	})
}

func clusterDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete NAME...", Short: "Delete clusters with all their data, and wait until they are gone",
		Example: "  keelson cluster delete preview", Args: cobra.MinimumNArgs(1),
	}
	return onHost(cmd, func(client *hosting.Client, args []string) error {
		var errs []error
		for _, name := range args {
			if err := client.Delete(cmd.Context(), name); err != nil {
				errs = append(errs, err)
			} else {
				fmt.Fprintf(cmd.OutOrStdout(), "The cluster %s is deleted.\n", name)
			}
		}
		return errors.Join(errs...)
	})
}
