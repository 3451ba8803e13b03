package cli

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/view"
)

func newExecCommand() *cobra.Command {
	var client clientFlags
	var request view.ExecRequest
	cmd := &cobra.Command{
		Use:   "exec RESOURCE [-- COMMAND...]",
		Short: "Run a command in a resource's container or environment",
		Long: `Runs the command, or a shell, in the resource's newest ready container. For a local resource
it runs on this machine, with that resource's folder and variables. The exit code is the command's.`,
		Example: "  joust exec api -- cat /etc/hosts\n  joust exec db",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Resource, request.Args = args[0], args[1:]
			return execIn(cmd, &client, request)
		},
	}
	client.register(cmd)
	cmd.Flags().StringVar(&request.Pod, "pod", "", "The pod to run in")
	cmd.Flags().StringVarP(&request.Container, "container", "c", "", "The container to run in")
	return cmd
}

// execIn runs a command where a resource runs, attached to this terminal.
func execIn(cmd *cobra.Command, client *clientFlags, request view.ExecRequest) error {
	backend, err := client.backend(cmd)
	if err != nil {
		return err
	}
	request.TTY = isTerminal(os.Stdin) && isTerminal(os.Stdout)
	command, err := backend.ExecCommand(cmd.Context(), request)
	if err != nil {
		return err
	}
	child, err := process.Foreground(command.Args, command.Dir, command.Env)
	if err != nil {
		return err
	}
	// The terminal sends Ctrl-C to the child itself; other signals are passed on.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	if err := child.Start(); err != nil {
		return err
	}
	go func() {
		for received := range signals {
			if received != os.Interrupt || !isTerminal(os.Stdin) {
				_ = child.Process.Signal(received)
			}
		}
	}()
	err = child.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return &exitError{code: process.ExitCode(err)}
	}
	return err
}
