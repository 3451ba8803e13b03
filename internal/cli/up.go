package cli

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/daemon"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/tui"
	"github.com/joust-dev/joust/internal/view"
	webclient "github.com/joust-dev/joust/internal/webui/client"
)

type upFlags struct {
	daemonFlags
	stream, legacy      bool
	detach              bool
	updateMode          string
	disablePortForwards bool
}

func newUpCommand() *cobra.Command {
	var f upFlags
	cmd := &cobra.Command{
		Use:   "up [RESOURCE...] [-- TILTFILE-ARGS]",
		Short: "Build and deploy the project, and update it on each save",
		Long: `Evaluates the Tiltfile, starts what it describes, and updates it on each save.

On a terminal it shows the terminal UI; otherwise it prints log lines. Ctrl-C stops
the local processes and leaves the cluster as it is.`,
		Example: "  joust up\n  joust up api db\n  joust up --detach\n  joust up --stream -- --env=staging",
		RunE:    f.run,
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&f.stream, "stream", false, "Print log lines, even on a terminal")
	flags.BoolVar(&f.legacy, "legacy", false, "Show the terminal UI, which is the default on a terminal")
	flags.StringVar(&f.updateMode, "update-mode", "auto", "auto, container or exec use live update where there is one; image always rebuilds")
	flags.BoolVar(&f.disablePortForwards, "disable-port-forwards", false, "Forward no ports from pods")
	flags.BoolVar(&f.detach, "detach", false, "Run in the background, and return once the API answers")
	cmd.MarkFlagsMutuallyExclusive("stream", "legacy", "detach")
	for _, name := range []string{"log-level", "log-source", "log-resource"} {
		cmd.MarkFlagsMutuallyExclusive("detach", name)
	}
	return cmd
}

func (f *upFlags) run(cmd *cobra.Command, args []string) error {
	if !slices.Contains([]string{"auto", "image", "container", "exec"}, f.updateMode) {
		return fmt.Errorf("unknown --update-mode %q: use auto, image, container or exec", f.updateMode)
	}
	filter, err := f.logFilter(cmd)
	if err != nil {
		return err
	}
	options, err := f.options(cmd, args)
	if err != nil {
		return err
	}
	options.UpdateMode, options.DisablePortForwards = f.updateMode, f.disablePortForwards
	if f.detach {
		return runDetached(cmd, options)
	}
	interactive := !f.stream && tui.Usable()
	ctx, d, err := startDaemon(cmd, options)
	if running, ok := errors.AsType[*daemon.AlreadyRunningError](err); ok && interactive {
		return offerToAttach(cmd, running)
	}
	if err != nil {
		return err
	}
	if interactive {
		defer d.Stop()
		return showDaemon(ctx, d.Backend, filter)
	}
	defer streamLogs(cmd, d, filter)()
	defer d.Stop()
	<-ctx.Done()
	return nil
}

func offerToAttach(cmd *cobra.Command, running *daemon.AlreadyRunningError) error {
	cmd.PrintErrf("joust is already running %s. Attach to it? [Y/n] ", termtext.Plain(running.Tiltfile))
	answer, err := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	if err != nil || !slices.Contains([]string{"", "y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return running
	}
	return attach(cmd, func() (view.Backend, error) { return webclient.New(running.Host, running.Port), nil })
}
