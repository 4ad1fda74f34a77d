package main

import (
	"github.com/spf13/cobra"

	"github.com/keelson/keelson/internal/config"
)

// addCompletion adds cobra's completion and help commands, with the examples that they lack. It comes after all others.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for example, path := range map[string][]string{
		"keelson help history":                                           {"help"},
		"source <(keelson completion bash)   # or zsh":                   {"completion"},
		"source <(keelson completion bash)":                              {"completion", "bash"},
		"source <(keelson completion zsh)":                               {"completion", "zsh"},
		"keelson completion fish | source":                               {"completion", "fish"},
		"keelson completion powershell | Out-String | Invoke-Expression": {"completion", "powershell"},
	} {
		if cmd, _, err := root.Find(path); err == nil {
			cmd.Example = "  " + example
		}
	}
}

// completeServerFlags tells shells which values a server's flags take. The calls fail only for a flag that is missing.
func completeServerFlags(cmd *cobra.Command) {
	_ = cmd.MarkFlagDirname("data-dir")
	_ = cmd.MarkFlagDirname("cert-dir")
	stores := []string{config.EmbeddedStore, config.MemoryStore, config.EtcdStore}
	_ = cmd.RegisterFlagCompletionFunc("storage-backend", cobra.FixedCompletions(stores, cobra.ShellCompDirectiveNoFileComp))
}
