package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/pkg/client"
)

type waitFlags struct {
	api     apiFlags
	live    liveFlags
	query   queryFlags
	output  outputFlags
	goals   []string
	all     bool
	timeout time.Duration
}

func newWaitCommand() *cobra.Command {
	var f waitFlags
	cmd := &cobra.Command{
		Use:   "wait (--live [RESOURCE...] | --for=CONDITION TYPE/NAME...)",
		Short: "Wait until your saves are live, or until API objects meet a condition",
		Example: `  joust wait --live
  joust wait --for=condition=Ready uiresource/web
  joust wait --for=jsonpath='{.status.terminated.exitCode}'=0 cmd/migrate --timeout 5m`,
	}
	f.api.withAPI(cmd, f.waitForObjects)
	f.query.registerAll(cmd)
	f.output.register(cmd, "")
	flags := cmd.Flags()
	flags.StringArrayVar(&f.goals, "for", nil, "What to wait for: condition=NAME[=VALUE], jsonpath={PATH}[=VALUE], create or delete")
	flags.BoolVar(&f.all, "all", false, "Wait for every object of the type")
	flags.DurationVar(&f.timeout, "timeout", 30*time.Second, "Fail after this long; 0 checks once, and a negative time waits for ever")
	flags.Bool("local", false, "")
	_ = flags.MarkDeprecated("local", "it has no effect: only the daemon knows an object's state")
	f.live.register(cmd, &f.api.clientFlags, &f.timeout)
	return cmd
}

func (f *waitFlags) waitForObjects(cmd *cobra.Command, c *client.Client, args []string) error {
	goal, err := objects.ParseGoal(f.goals)
	if err != nil {
		return err
	}
	report, err := f.output.newReporter(cmd, "")
	if err != nil {
		return err
	}
	targets, err := f.query.chosenTargets(cmd, args, f.all)
	if err != nil {
		return err
	}
	return objects.Wait(cmd.Context(), c, targets, goal, f.timeout, func(obj *objects.Object) error { return report(obj, "condition met") })
}
