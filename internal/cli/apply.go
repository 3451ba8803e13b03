package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/pkg/client"
)

type applyFlags struct {
	api                        apiFlags
	query                      queryFlags
	write                      writeFlags
	serverSide, forceConflicts bool
}

func newApplyCommand() *cobra.Command {
	var f applyFlags
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or update API objects from YAML or JSON",
		Long: `Creates or updates the daemon's own objects, not those of a cluster. Fields that the last
apply set and this one leaves out are removed; fields that others set stay.`,
		Example: "  joust apply -f button.yaml\n  cat cmd.json | joust apply -f -",
		Args:    cobra.NoArgs,
	}
	f.api.withAPI(cmd, f.run)
	f.query.registerFiles(cmd)
	f.query.registerLabels(cmd)
	f.write.register(cmd)
	cmd.Flags().BoolVar(&f.serverSide, "server-side", false, "Let the server merge, and track who owns each field")
	cmd.Flags().BoolVar(&f.forceConflicts, "force-conflicts", false, "With --server-side, take over fields that others own")
	cmd.MarkFlagsOneRequired("filename", "kustomize")
	return cmd
}

func (f *applyFlags) run(cmd *cobra.Command, c *client.Client, _ []string) error {
	if f.forceConflicts && !f.serverSide {
		return errors.New("--force-conflicts needs --server-side")
	}
	w, report, err := f.write.newWriter(cmd, c)
	if err != nil {
		return err
	}
	targets, err := f.query.targets(cmd, nil)
	if err != nil {
		return err
	}
	return objects.Each(targets, func(t objects.Target) (err error) {
		var obj *objects.Object
		outcome := "serverside-applied"
		switch {
		case t.Name == "":
			err = errors.New("apply needs metadata.name; use create for generateName")
		case f.serverSide:
			obj, err = w.ApplyOnServer(cmd.Context(), t, f.forceConflicts)
		default:
			obj, outcome, err = w.Apply(cmd.Context(), t)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", t.Place, err)
		}
		return report(obj, outcome)
	})
}
