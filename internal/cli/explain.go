package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/internal/objprint"
)

func newExplainCommand() *cobra.Command {
	var (
		recursive  bool
		apiVersion string
	)
	cmd := &cobra.Command{
		Use:               "explain TYPE[.FIELD...]",
		Short:             "Document the fields of an API kind",
		Example:           "  joust explain cmd.spec.readinessProbe",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeObjects,
		RunE: func(cmd *cobra.Command, args []string) error {
			path := strings.Split(strings.TrimSuffix(args[0], "."), ".")
			name := path[0]
			if group, _, _ := strings.Cut(apiVersion, "/"); group != "" {
				name += "." + group
			}
			kind, err := objects.LookupKind(name)
			if err != nil {
				return err
			}
			if apiVersion != "" && apiVersion != kind.GroupVersion.String() {
				return fmt.Errorf("%s is in %s, not %s", kind.Name, kind.GroupVersion, apiVersion)
			}
			return objprint.Explain(cmd.OutOrStdout(), kind, path[1:], recursive)
		},
	}
	cmd.Flags().BoolVar(&recursive, "recursive", false, "List the fields at every depth, without descriptions")
	cmd.Flags().StringVar(&apiVersion, "api-version", "", "The kind's group and version, such as tilt.dev/v1alpha1")
	needsNoDaemon(cmd)
	return cmd
}

// needsNoDaemon gives a command that answers from this binary the flags with which Tilt's asks a daemon.
func needsNoDaemon(cmd *cobra.Command) {
	for _, name := range []string{"port", "host"} {
		cmd.Flags().String(name, "", "")
		_ = cmd.Flags().MarkDeprecated(name, "this command needs no daemon")
	}
}
