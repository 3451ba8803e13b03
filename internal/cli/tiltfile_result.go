package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/tiltfile"
	"github.com/joust-dev/joust/internal/tiltfile/report"
)

// tiltfileErrorCode is Tilt's exit code for a fault in the Tiltfile.
const tiltfileErrorCode = 5

// failureContext is how many lines of the Tiltfile's output come before its error.
const failureContext = 200

type tiltfileResultFlags struct {
	loadFlags
	timings   bool
	threshold time.Duration
}

func newTiltfileResultCommand() *cobra.Command {
	var f tiltfileResultFlags
	cmd := &cobra.Command{
		Use:   "tiltfile-result [RESOURCE...] [-- TILTFILE-ARGS]",
		Short: "Evaluate the Tiltfile and print what it declares, as JSON",
		Long: `Needs no daemon, cluster or Docker, but does run the Tiltfile's local() commands.
The Tiltfile's output goes to standard error, on failure or with -v. A fault in it exits with 5.`,
		Example: "  joust alpha tiltfile-result | jq '.Manifests[].Name'",
		RunE:    f.run,
	}
	f.register(cmd)
	cmd.Flags().BoolVarP(&f.timings, "builtin-timings", "b", false, "Print how long each call of a builtin took, in place of the JSON")
	cmd.Flags().DurationVar(&f.threshold, "dur-threshold", 0, "With -b, leave out the calls that took less than this")
	return cmd
}

func (f *tiltfileResultFlags) run(cmd *cobra.Command, args []string) error {
	options, err := f.options("alpha tiltfile-result", args)
	if err != nil {
		return &exitError{code: tiltfileErrorCode, err: err}
	}
	scratch, err := os.MkdirTemp("", "joust-result-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	env := controller.NewEnv(options)
	defer env.Runner.Close()

	result, secrets, err := f.evaluate(ctx, env, scratch)
	if err != nil || verbose(cmd) || f.timings {
		out := cmd.ErrOrStderr()
		if f.timings {
			out = cmd.OutOrStdout()
		}
		lines, _ := env.Logs.After(0, logs.Filter{})
		if !verbose(cmd) && !f.timings {
			lines = slices.Values(env.Logs.Tail(failureContext, 0, logs.Filter{}))
		}
		for line := range lines {
			_, _ = fmt.Fprintln(out, termtext.Plain(line.Text))
		}
	}
	switch {
	case err != nil:
		return &exitError{code: tiltfileErrorCode, err: errors.New(env.Logs.Scrub(err.Error()))}
	case f.timings:
		return nil
	}
	out := json.NewEncoder(cmd.OutOrStdout())
	out.SetIndent("", "  ")
	return out.Encode(report.New(options.Tiltfile, result, secrets))
}

func (f *tiltfileResultFlags) evaluate(ctx context.Context, env *controller.Env, scratch string) (_ *tiltfile.Result, secrets []logs.Secret, _ error) {
	options := tiltfile.OptionsOf(env, env.Log())
	options.KubeconfigDir = scratch
	scrub := options.Secrets
	options.Secrets = func(values ...logs.Secret) {
		secrets = append(secrets, values...)
		scrub(values...)
	}
	if f.timings {
		options.Timed = func(call string, took time.Duration) {
			if took >= f.threshold {
				env.Log().Infof("%s took %v", call, took)
			}
		}
	}
	result, err := tiltfile.Evaluate(ctx, options)
	return result, secrets, err
}
