package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/xdg"
)

const defaultPort = 10350

// addressFlags say where a daemon's web port is.
type addressFlags struct {
	host string
	port int
	// portGiven means that a flag or the environment chose the port.
	portGiven bool
}

func (f *addressFlags) register(cmd *cobra.Command) {
	cmd.Flags().IntVar(&f.port, "port", defaultPort, "The daemon's web port; also $JOUST_PORT or $TILT_PORT")
	cmd.Flags().StringVar(&f.host, "host", "localhost", "The daemon's host; also $JOUST_HOST or $TILT_HOST")
}

// resolve lets the environment fill in what no flag gave.
func (f *addressFlags) resolve(cmd *cobra.Command) error {
	if !cmd.Flags().Changed("host") {
		f.host = cmp.Or(xdg.Setting("HOST"), f.host)
	}
	f.portGiven = cmd.Flags().Changed("port")
	if value := xdg.Setting("PORT"); !f.portGiven && value != "" {
		port, err := strconv.Atoi(value)
		if err != nil {
			return fmt.Errorf("JOUST_PORT or TILT_PORT is %q, which is not a port number", value)
		}
		f.port, f.portGiven = port, true
	}
	if f.port < 0 || f.port > 65535 {
		return fmt.Errorf("port %d is not from 0 to 65535", f.port)
	}
	return nil
}

// loadFlags belong to the commands that evaluate a Tiltfile.
type loadFlags struct {
	file, context, namespace string
}

func (f *loadFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.file, "file", "f", "", "The file to evaluate (default Joustfile if there is one, else Tiltfile)")
	cmd.Flags().StringVar(&f.context, "context", "", "The Kubernetes context to use instead of the current one")
	cmd.Flags().StringVar(&f.namespace, "namespace", "", "The namespace of Kubernetes objects that name none")
}

func defaultTiltfile() string {
	if _, err := os.Stat("Joustfile"); err == nil {
		return "Joustfile"
	}
	return "Tiltfile"
}

// options finds the Tiltfile. args are the Tiltfile's own.
func (f *loadFlags) options(subcommand string, args []string) (controller.Options, error) {
	path, err := filepath.Abs(cmp.Or(f.file, defaultTiltfile()))
	if err != nil {
		return controller.Options{}, err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return controller.Options{}, &usererr.Error{What: "there is no " + path,
			Next: "Write one with `joust init`, or name another with --file."}
	}
	return controller.Options{
		Subcommand: subcommand, Tiltfile: path, Args: args, KubeContext: f.context, Namespace: f.namespace,
		Color: useColor(), StateDir: xdg.ProjectDir(path),
	}, nil
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// useColor reports whether standard output should have colour.
func useColor() bool {
	return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
