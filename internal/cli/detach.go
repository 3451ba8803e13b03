package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/daemon"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/instance"
)

// backgroundVariable tells `up --detach` that it is the copy in the background.
const backgroundVariable = "JOUST_IN_BACKGROUND"

const detachPoll = 3 * time.Millisecond

// runDetached starts this command again in the background, or is that copy.
func runDetached(cmd *cobra.Command, options daemon.Options) error {
	if os.Getenv(backgroundVariable) == "" {
		return detach(cmd, filepath.Join(options.StateDir, "stderr.log"))
	}
	_ = os.Unsetenv(backgroundVariable) // the project's commands may detach daemons of their own
	ctx, d, err := startDaemon(cmd, options)
	if err != nil {
		return err
	}
	<-ctx.Done()
	d.Stop()
	return nil
}

// detach keeps only the daemon's standard error, for a failed start or a crash.
// Its log stays in memory, within its budget, for `joust logs`.
func detach(cmd *cobra.Command, errorFile string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(errorFile), 0o700); err != nil {
		return err
	}
	stderr, err := os.OpenFile(errorFile, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = stderr.Close() }()
	earlier, err := stderr.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	child := &exec.Cmd{
		Path: self, Args: os.Args, Env: append(os.Environ(), backgroundVariable+"=1"), Stderr: stderr, SysProcAttr: process.Detached(),
	}
	if err := child.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case err := <-ended:
			said, _ := io.ReadAll(io.NewSectionReader(stderr, earlier, 64<<10))
			if len(said) == 0 {
				return errors.Join(errors.New("the daemon ended as it started"), err)
			}
			return errors.New(strings.TrimPrefix(strings.TrimSpace(string(said)), "Error: "))
		case <-time.After(detachPoll):
		}
		running, err := instance.List()
		if err != nil {
			_ = child.Process.Kill() // nothing could find it to stop it
			return fmt.Errorf("cannot record a daemon in the background: %w", err)
		}
		for _, started := range running {
			if started.PID == child.Process.Pid {
				printBanner(cmd, started.WebURL())
				_, err := fmt.Fprintf(cmd.OutOrStdout(),
					"It runs in the background as process %d. See `joust status` or `joust attach`, and end it with `joust stop`.\n", started.PID)
				return err
			}
		}
	}
}
