package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/keelson/keelson/internal/request"
	"github.com/keelson/keelson/internal/team"
)

func userCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "user",
		Short:   "Give someone a kubeconfig, list those given, or revoke them",
		Example: "  keelson user add ada --group=dev --for=720h > ada.kubeconfig\n  keelson user list\n  keelson user revoke ada",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(userAddCommand(), userListCommand(), userRevokeCommand())
	return cmd
}

// asTeam gives a command the flags that find a server, and --output, and has it run with a client.
func asTeam(cmd *cobra.Command, run func(client *team.Client, args []string, asJSON bool) error) *cobra.Command {
	server, output := addKubeconfig(cmd), cmd.Flags().StringP("output", "o", "", "json prints the result as JSON.")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		if *output != "" && *output != "json" {
			return fmt.Errorf("--output is %q: it can only be json", *output)
		}
		config, err := server.config()
		if err != nil {
			return err
		}
		client, err := team.NewClient(config)
		if err != nil {
			return fmt.Errorf("cannot use the kubeconfig: %w", err)
		}
		return run(client, args, *output == "json")
	}
	return cmd
}

func oneUser(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("name one user: see %s --help", cmd.CommandPath())
	}
	return nil
}

func userAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Print a kubeconfig for a user", Args: oneUser,
		Long:    "Add makes a key here, has the server sign it, and prints a kubeconfig. The user has no rights until a binding names them or a group.",
		Example: "  keelson user add ada --group=dev --for=720h > ada.kubeconfig\n  kubectl create rolebinding dev --clusterrole=edit --group=dev",
	}
	groups := cmd.Flags().StringSlice("group", nil, "The user's groups.")
	life := cmd.Flags().Duration("for", 90*24*time.Hour, "How long the kubeconfig works, from 10m to a year.")
	address := cmd.Flags().String("server", "", "The URL that the user is to reach the server by. The default is yours, or if that is local, the server's external one.")
	return asTeam(cmd, func(client *team.Client, args []string, asJSON bool) error {
		kubeconfig, err := client.AddUser(cmd.Context(), args[0], *groups, *life, *address)
		if err != nil {
			return err
		}
		return printKubeconfig(cmd.OutOrStdout(), kubeconfig, asJSON)
	})
}

func printKubeconfig(out io.Writer, kubeconfig []byte, asJSON bool) (err error) {
	if asJSON {
		if kubeconfig, err = yaml.YAMLToJSON(kubeconfig); err != nil {
			return err
		}
	}
	_, err = out.Write(kubeconfig)
	return err
}

func userListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the kubeconfigs that user add has made", Example: "  keelson user list -o json", Args: cobra.NoArgs}
	return asTeam(cmd, func(client *team.Client, _ []string, asJSON bool) error {
		credentials, err := client.Credentials(cmd.Context())
		if err != nil {
			return err
		}
		return printCredentials(cmd.OutOrStdout(), credentials, asJSON)
	})
}

func printCredentials(to io.Writer, credentials []team.Credential, asJSON bool) error {
	if asJSON {
		return json.NewEncoder(to).Encode(credentials)
	}
	// A name may have any character, and must not act on the terminal.
	plain := func(text string) string {
		quoted := strconv.QuoteToGraphic(text)
		return quoted[1 : len(quoted)-1]
	}
	out := tabwriter.NewWriter(to, 0, 0, 3, ' ', 0)
	fmt.Fprintln(out, "USER\tGROUPS\tADDED\tEXPIRES\tID")
	for _, c := range credentials {
		expires := c.Expires.UTC().Format(time.RFC3339)
		if time.Now().After(c.Expires) {
			expires = "expired"
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\n", plain(c.User), plain(strings.Join(c.Groups, ",")), c.Added.UTC().Format(time.RFC3339), expires, plain(c.ID))
	}
	return out.Flush()
}

func userRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "revoke NAME", Short: "Revoke a user's kubeconfigs, and end their watches", Args: oneUser,
		Example: "  keelson user revoke ada\n  keelson user revoke ada --id=x7k2m9qp4d",
	}
	id := cmd.Flags().String("id", "", "Only the kubeconfig with this ID, as user list shows it.")
	return asTeam(cmd, func(client *team.Client, args []string, asJSON bool) error {
		revoked, err := client.Revoke(cmd.Context(), args[0], *id)
		switch {
		case err != nil:
			return err
		case len(revoked) == 0:
			return fmt.Errorf("%q has no such kubeconfig: see keelson user list", args[0])
		case !asJSON:
			fmt.Fprintln(cmd.OutOrStdout(), "Revoked:")
		}
		return printCredentials(cmd.OutOrStdout(), revoked, asJSON)
	})
}

func rotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate admin|ca|token-key",
		Short: "Replace the administrator's credential, the CA, or the key of tokens",
		Long: "Rotate replaces a credential of a running server. admin retires every earlier administrator's kubeconfig at once.\n" +
			"After ca and token-key, what the former key has signed holds for --overlap. admin and ca print the administrator's\n" +
			"new kubeconfig, and the server rewrites its admin.kubeconfig. Other replicas need a copy of its pki folder, and a restart.",
		Example:   "  keelson rotate admin > new.kubeconfig\n  keelson rotate ca --overlap=168h > new.kubeconfig\n  keelson rotate token-key --overlap=0",
		ValidArgs: []string{request.RotateAdmin, request.RotateCA, request.RotateTokenKey},
	}
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 || cobra.OnlyValidArgs(cmd, args) != nil {
			return errors.New("say what to rotate: admin, ca or token-key")
		}
		return nil
	}
	overlap := cmd.Flags().Duration("overlap", 30*24*time.Hour, "How long what the former CA or key has signed still holds. 0 ends it at once.")
	return asTeam(cmd, func(client *team.Client, args []string, asJSON bool) error {
		if args[0] == request.RotateAdmin && cmd.Flags().Changed("overlap") {
			return errors.New("the administrator's credential has no overlap: remove --overlap")
		}
		kubeconfig, err := client.Rotate(cmd.Context(), args[0], *overlap)
		if err != nil {
			return err
		}
		ends := time.Now().Add(*overlap)
		if args[0] == request.RotateAdmin {
			ends = time.Now()
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Replaced. The former one holds until %s.\n", ends.UTC().Format(time.RFC3339))
		if kubeconfig == nil && asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]time.Time{"formerHoldsUntil": ends.UTC()})
		}
		return printKubeconfig(cmd.OutOrStdout(), kubeconfig, asJSON)
	})
}
