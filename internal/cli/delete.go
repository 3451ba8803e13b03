package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/pkg/client"
)

type deleteFlags struct {
	api                 apiFlags
	query               queryFlags
	write               writeFlags
	all, ignoreNotFound bool
	cascade             string
}

func newDeleteCommand() *cobra.Command {
	var f deleteFlags
	cmd := &cobra.Command{
		Use:     "delete TYPE[,TYPE] NAME... | TYPE/NAME... | -f FILE",
		Short:   "Delete API objects, and what they own",
		Example: "  joust delete cmd my-server\n  joust delete uibuttons -l team=blue",
	}
	f.api.withAPI(cmd, f.run)
	f.query.registerAll(cmd)
	f.write.registerDryRun(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.all, "all", false, "Delete every object of the type")
	flags.BoolVar(&f.ignoreNotFound, "ignore-not-found", false, "Succeed for what does not exist")
	flags.StringVar(&f.cascade, "cascade", "background", "With orphan, keep what the objects own")
	flags.Lookup("cascade").NoOptDefVal = "background"
	registerDeletionTiming(cmd)
	return cmd
}

// registerDeletionTiming adds the flags of kubectl's that say how long deleting may take.
func registerDeletionTiming(cmd *cobra.Command) {
	flags := cmd.Flags()
	for _, name := range []string{"wait", "now", "force"} {
		flags.Bool(name, false, "")
	}
	flags.Int("grace-period", 0, "")
	flags.Duration("timeout", 0, "")
	for _, name := range []string{"wait", "now", "force", "grace-period", "timeout"} {
		_ = flags.MarkDeprecated(name, "it has no effect: objects are always deleted at once")
	}
}

func (f *deleteFlags) run(cmd *cobra.Command, c *client.Client, args []string) error {
	orphan := f.cascade == "orphan" || f.cascade == "false"
	if !orphan && !slices.Contains([]string{"background", "foreground", "true"}, f.cascade) {
		return fmt.Errorf("--cascade is %q: use background, foreground or orphan", f.cascade)
	}
	w, report, err := f.write.newWriter(cmd, c)
	if err != nil {
		return err
	}
	targets, err := f.query.chosenTargets(cmd, args, f.all)
	if err != nil {
		return err
	}
	objs, fetchErr := objects.FetchAll(cmd.Context(), c, targets, f.ignoreNotFound)
	if len(objs) == 0 && fetchErr == nil && targets[0].Name == "" {
		cmd.PrintErrln("No resources found")
	}
	return errors.Join(objects.Each(objs, func(obj *objects.Object) error {
		// One that is not found has gone with an owner earlier in the list.
		if _, err := w.Delete(cmd.Context(), objects.TargetOf(obj), orphan); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		return report(obj, "deleted")
	}), fetchErr)
}
