package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/pkg/client"
)

type deleteFlags struct {
	api                      apiFlags
	query                    queryFlags
	write                    writeFlags
	all, ignoreNotFound, ask bool
	cascade, path            string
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
	flags.BoolVarP(&f.ask, "interactive", "i", false, "List the objects and ask first")
	flags.StringVar(&f.path, "raw", "", "Delete the object that has this path on the API server")
	registerDeletion(cmd, &f.cascade)
	for _, name := range []string{"filename", "kustomize", "selector", "field-selector", "all"} {
		cmd.MarkFlagsMutuallyExclusive("raw", name)
	}
	return cmd
}

// registerDeletion adds the flags of kubectl's that say what deleting takes along, and how long it may take.
func registerDeletion(cmd *cobra.Command, cascade *string) {
	flags := cmd.Flags()
	flags.StringVar(cascade, "cascade", "background", "With orphan, keep what the deleted objects own")
	flags.Lookup("cascade").NoOptDefVal = "background"
	for _, name := range []string{"wait", "now", "force"} {
		flags.Bool(name, false, "")
	}
	flags.Int("grace-period", 0, "")
	flags.Duration("timeout", 0, "")
	for _, name := range []string{"wait", "now", "force", "grace-period", "timeout"} {
		_ = flags.MarkDeprecated(name, "it has no effect: objects are always deleted at once")
	}
}

// orphans reads --cascade.
func orphans(cascade string) (bool, error) {
	switch cascade {
	case "orphan", "false":
		return true, nil
	case "background", "foreground", "true":
		return false, nil
	}
	return false, fmt.Errorf("--cascade is %q: use background, foreground or orphan", cascade)
}

func (f *deleteFlags) targets(cmd *cobra.Command, args []string) ([]objects.Target, error) {
	if f.path == "" {
		return f.query.chosenTargets(cmd, args, f.all)
	}
	if len(args) > 0 {
		return nil, errors.New("give --raw or a type and names, not both")
	}
	target, err := objects.TargetAt(f.path)
	return []objects.Target{target}, err
}

func confirmDeletion(cmd *cobra.Command, objs []*objects.Object) bool {
	for _, obj := range objs {
		cmd.PrintErrln(qualifiedName(obj))
	}
	cmd.PrintErrf("Delete these %d? (y/N) ", len(objs))
	var answer string
	_, _ = fmt.Fscanln(cmd.InOrStdin(), &answer) // no answer is a no
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

func (f *deleteFlags) run(cmd *cobra.Command, c *client.Client, args []string) error {
	orphan, err := orphans(f.cascade)
	if err != nil {
		return err
	}
	w, report, err := f.write.newWriter(cmd, c)
	if err != nil {
		return err
	}
	targets, err := f.targets(cmd, args)
	if err != nil {
		return err
	}
	objs, fetchErr := objects.FetchAll(cmd.Context(), c, targets, f.ignoreNotFound)
	if len(objs) == 0 && fetchErr == nil && targets[0].Name == "" {
		cmd.PrintErrln("No resources found")
	}
	if f.ask && len(objs) > 0 && !confirmDeletion(cmd, objs) {
		cmd.PrintErrln("Nothing was deleted.")
		return fetchErr
	}
	return errors.Join(objects.Each(objs, func(obj *objects.Object) error {
		// One that is not found has gone with an owner earlier in the list.
		if _, err := w.Delete(cmd.Context(), objects.TargetOf(obj), orphan); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		return report(obj, "deleted")
	}), fetchErr)
}
