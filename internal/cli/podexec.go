package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/joust-dev/joust/internal/driver/kube"
)

// newPodExecCommand is what the daemon's ExecCommand names for a pod, so that kubectl need not be installed.
func newPodExecCommand() *cobra.Command {
	var exec kube.Exec
	var tty bool
	cmd := &cobra.Command{
		Use:     "pod-exec --namespace NAMESPACE --pod POD --container CONTAINER -- COMMAND...",
		Short:   "Run a command in a container of $KUBECONFIG's cluster",
		Example: "  joust pod-exec --namespace default --pod api-7d9f --container api -- ls",
		Hidden:  true,
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			exec.Args, exec.Stdin, exec.Stdout, exec.Stderr = args, os.Stdin, os.Stdout, os.Stderr
			return podExec(cmd.Context(), exec, tty && isTerminal(os.Stdin))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&exec.Namespace, "namespace", "default", "The pod's namespace")
	flags.StringVar(&exec.Pod, "pod", "", "The pod")
	flags.StringVar(&exec.Container, "container", "", "The container")
	flags.BoolVar(&tty, "tty", false, "Give the command a terminal")
	return cmd
}

func podExec(ctx context.Context, exec kube.Exec, tty bool) error {
	config, err := kube.LoadConfig("", "")
	if err != nil {
		return err
	}
	client, err := kube.NewClient(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if tty {
		cooked, err := term.MakeRaw(int(os.Stdin.Fd()))
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(int(os.Stdin.Fd()), cooked) }()
		exec.Terminal = terminalSizes(ctx)
	}
	code, err := client.Exec(ctx, exec)
	if err != nil {
		return fmt.Errorf("cannot run %s in pod %s: %w", exec.Args[0], exec.Pod, err)
	}
	if code != 0 {
		return &exitError{code: code}
	}
	return nil
}

// terminalSizes sends the terminal's size, and again when it changes. It polls, as Windows has no signal for that.
func terminalSizes(ctx context.Context) <-chan kube.TerminalSize {
	sizes := make(chan kube.TerminalSize)
	go func() {
		var sent kube.TerminalSize
		for ticks := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-ticks {
			width, height, err := term.GetSize(int(os.Stdout.Fd()))
			if size := (kube.TerminalSize{Width: uint16(width), Height: uint16(height)}); err == nil && size != sent {
				select {
				case sizes <- size:
					sent = size
				case <-ctx.Done():
				}
			}
		}
	}()
	return sizes
}
