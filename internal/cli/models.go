package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/driver/ollama"
	"github.com/joust-dev/joust/internal/inference"
	"github.com/joust-dev/joust/internal/termtext"
)

func newModelsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "models", Short: "Look after the cache of language models", Example: "  joust models prune --dry-run",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newModelsPruneCommand(), newModelsLoadCommand())
	return cmd
}

func newModelsPruneCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:     "prune",
		Short:   "Delete the cached models that no running daemon claims",
		Long:    "All projects share the cache. The models of a project that is not running are deleted too, and fetched again when it next starts.",
		Example: "  joust models prune --dry-run",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cache := inference.SharedCache(os.LookupEnv)
			entries, err := cache.Prune(dryRun)
			for _, entry := range entries {
				verb := "Deleted"
				if entry.Held {
					verb = "In use:"
				} else if dryRun {
					verb = "Would delete"
				}
				source := termtext.Block(cmp.Or(entry.Source, "an unfinished download"), false)
				_, _ = fmt.Fprintf(cmd.OutOrStdout(), "%s %s (%s)\n", verb, source, inference.Size(entry.Bytes))
			}
			if len(entries) == 0 && err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "There is no model in %s\n", cache.Dir)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "List the models, and delete none")
	return cmd
}

// newModelsLoadCommand is the postStart hook of an ollama process.
func newModelsLoadCommand() *cobra.Command {
	return &cobra.Command{
		Use: "load ADDRESS NAME FILE", Short: "Give a model to an ollama server", Hidden: true, Args: cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			return ollama.Server{URL: "http://" + args[0], Log: cmd.OutOrStdout()}.Load(cmd.Context(), args[1], args[2])
		},
	}
}
