package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/instance"
	"github.com/joust-dev/joust/internal/usererr"
	webclient "github.com/joust-dev/joust/internal/webui/client"
)

// clientFlags belong to the commands that talk to a running daemon.
type clientFlags struct {
	addressFlags
	// folderDaemon is the daemon that find chose for the current folder, if it did.
	folderDaemon *instance.Record
	running      []instance.Record
}

// find sets host and port: as flags or the environment give them, else those of
// the current folder's daemon, else the defaults.
func (f *clientFlags) find(cmd *cobra.Command) (err error) {
	if err := f.resolve(cmd); err != nil || f.addressGiven(cmd) {
		return err
	}
	f.folderDaemon, f.port, f.portGiven = nil, defaultPort, false
	if f.running, err = instance.List(); err != nil {
		return &usererr.Error{What: "cannot list the running daemons", Cause: err, Next: "Name one with --port."}
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	found := instance.ForFolder(f.running, dir)
	if i := slices.IndexFunc(found, onDefaultPort); i >= 0 {
		found = found[i : i+1]
	}
	if len(found) > 1 {
		var ports []string
		for _, daemon := range found {
			ports = append(ports, strconv.Itoa(daemon.Port))
		}
		return &usererr.Error{What: "this folder has daemons on ports " + strings.Join(ports, " and "), Next: "Choose one with --port."}
	}
	if len(found) == 1 {
		f.folderDaemon, f.host, f.port = &found[0], found[0].Host, found[0].Port
	}
	return nil
}

// addressGiven is false for port 0, with which a daemon takes any port and only its record says which.
func (f *clientFlags) addressGiven(cmd *cobra.Command) bool {
	return f.portGiven && f.port != 0 || cmd.Flags().Changed("host")
}

func onDefaultPort(daemon instance.Record) bool { return daemon.Port == defaultPort }

// backend returns a client of the daemon that find chooses. As in Tilt, the one on the default
// port serves any folder, but not one with a Tiltfile of its own: its answers would mislead.
func (f *clientFlags) backend(cmd *cobra.Command) (*webclient.Client, error) {
	if err := f.find(cmd); err != nil {
		return nil, err
	}
	if !f.addressGiven(cmd) && f.folderDaemon == nil {
		_, noProject := new(loadFlags).options("", nil)
		if !slices.ContainsFunc(f.running, onDefaultPort) || noProject == nil && cmd.Root().Name() != "tilt" {
			return nil, f.noDaemon()
		}
	}
	return webclient.New(f.host, f.port), nil
}

func (f *clientFlags) noDaemon() error {
	next := "Start one with `joust up`."
	if len(f.running) > 0 {
		next = "Start one with `joust up`, or pass the --port of one that `joust ls` lists."
	}
	return &usererr.Error{What: "no joust is running for this folder", Next: next}
}

// printAnswer prints value as JSON, or else its text.
func printAnswer[T any](cmd *cobra.Command, asJSON bool, value T, text func() string) error {
	if !asJSON {
		_, err := fmt.Fprint(cmd.OutOrStdout(), text())
		return err
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
