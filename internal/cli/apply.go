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
	overwrite                  bool
	subresource, cascade       string
	prune, all                 bool
	pruneKinds                 []string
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
	cmd.Flags().StringVar(&f.subresource, "subresource", "", "With --server-side, status applies the status alone")
	cmd.Flags().BoolVar(&f.prune, "prune", false, "Delete applied objects that match --selector or --all and are not in the input")
	cmd.Flags().BoolVar(&f.all, "all", false, "With --prune, consider objects whatever their labels")
	cmd.Flags().StringArrayVar(&f.pruneKinds, "prune-allowlist", nil, "A GROUP/VERSION/KIND to prune (default the kinds in the input)")
	cmd.Flags().BoolVar(&f.overwrite, "overwrite", true, "With =false, refuse to change a field that someone else has changed since the last apply")
	cmd.Flags().Bool("openapi-patch", true, "")
	_ = cmd.Flags().MarkDeprecated("openapi-patch", "it has no effect: apply always sends a JSON merge patch")
	registerDeletion(cmd, &f.cascade)
	cmd.MarkFlagsMutuallyExclusive("prune", "server-side")
	cmd.MarkFlagsMutuallyExclusive("overwrite", "server-side")
	cmd.MarkFlagsMutuallyExclusive("all", "selector")
	cmd.MarkFlagsOneRequired("filename", "kustomize")
	return cmd
}

func (f *applyFlags) run(cmd *cobra.Command, c *client.Client, _ []string) error {
	switch {
	case (f.forceConflicts || f.subresource != "") && !f.serverSide:
		return errors.New("--force-conflicts and --subresource need --server-side")
	case (f.all || len(f.pruneKinds) > 0) && !f.prune:
		return errors.New("--all and --prune-allowlist need --prune")
	case f.prune && !f.all && f.query.Labels == "":
		return errors.New("say what --prune may delete, with --selector or --all")
	}
	orphan, err := orphans(f.cascade)
	if err != nil {
		return err
	}
	w, report, err := f.write.newWriter(cmd, c)
	if err != nil {
		return err
	}
	targets, err := f.query.targets(cmd, nil)
	if err != nil {
		return err
	}
	var dropped []*objects.Object
	if f.prune {
		if dropped, err = objects.Dropped(cmd.Context(), c, targets, f.pruneKinds, f.query.Labels); err != nil {
			return err
		}
	}
	if err := f.apply(cmd, w, report, targets); err != nil {
		return err
	}
	return objects.Each(dropped, func(obj *objects.Object) error {
		if _, err := w.Delete(cmd.Context(), objects.TargetOf(obj), orphan); err != nil {
			return err
		}
		return report(obj, "pruned")
	})
}

func (f *applyFlags) apply(cmd *cobra.Command, w *objects.Writer, report reporter, targets []objects.Target) error {
	return objects.Each(targets, func(t objects.Target) (err error) {
		var obj *objects.Object
		outcome := "serverside-applied"
		switch {
		case t.Name == "":
			err = errors.New("apply needs metadata.name; use create for generateName")
		case f.serverSide:
			obj, err = w.ApplyOnServer(cmd.Context(), t, f.subresource, f.forceConflicts)
		default:
			obj, outcome, err = w.Apply(cmd.Context(), t, f.overwrite)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", t.Place, err)
		}
		return report(obj, outcome)
	})
}
