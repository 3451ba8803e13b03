package cli

import (
	"fmt"
	"io"
	"net"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/browser"
	"github.com/joust-dev/joust/internal/textfile"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/webui"
	"github.com/joust-dev/joust/internal/webui/snapshot"
	"github.com/joust-dev/joust/internal/webui/wire"
)

func newSnapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "snapshot",
		Short:   "Save the resources and logs of a running project, or look at saved ones",
		Example: "  joust snapshot create broken.html\n  joust snapshot view ci.json",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newSnapshotCreateCommand(), newSnapshotViewCommand())
	return cmd
}

func newSnapshotCreateCommand() *cobra.Command {
	var f clientFlags
	cmd := &cobra.Command{
		Use:   "create [FILE]",
		Short: "Save a snapshot",
		Long: `Saves the resources and logs as they are now, with the values of Secrets scrubbed.

A FILE that ends in .html is one web page that opens offline. Any other is JSON,
which goes to standard output if there is no FILE.`,
		Example: "  joust snapshot create broken.html\n  joust snapshot create > snapshot.json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file := "-"
			if len(args) == 1 {
				file = args[0]
			}
			data, err := fetchSnapshot(cmd, &f, snapshot.FormatOf(file))
			if err != nil {
				return err
			}
			if file == "-" {
				_, err = cmd.OutOrStdout().Write(data)
				return err
			}
			return os.WriteFile(file, data, 0o600)
		},
	}
	f.register(cmd)
	return cmd
}

func fetchSnapshot(cmd *cobra.Command, f *clientFlags, format snapshot.Format) ([]byte, error) {
	backend, err := f.backend(cmd)
	if err != nil {
		return nil, err
	}
	body, err := backend.Open(cmd.Context(), wire.PathSnapshot+"?format="+string(format), nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	return io.ReadAll(body)
}

func newSnapshotViewCommand() *cobra.Command {
	var port uint16
	var host string
	var noOpen bool
	cmd := &cobra.Command{
		Use:     "view FILE",
		Short:   "Show a JSON snapshot, joust's or Tilt's, in the browser",
		Example: "  joust snapshot view ci.json\n  joust snapshot create | joust snapshot view -",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if host != "localhost" && host != "127.0.0.1" {
				return &usererr.Error{What: "a snapshot is served only to this machine, not on " + host,
					Next: "To share one, write it as a page with `joust snapshot create FILE.html`."}
			}
			page, err := snapshotPage(cmd, args[0])
			if err != nil {
				return &usererr.Error{What: "cannot show " + args[0], Cause: err}
			}
			ln, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
			if err != nil {
				return &usererr.Error{What: "cannot serve the snapshot", Cause: err, Next: "Pass another --port."}
			}
			ctx, cancel := untilSignal(cmd.Context())
			defer cancel()
			address := fmt.Sprintf("http://localhost:%d/", ln.Addr().(*net.TCPAddr).Port)
			_, _ = fmt.Fprintf(cmd.OutOrStdout(), "Serving the snapshot at %s until Ctrl-C\n", address)
			if !noOpen {
				if err := browser.Open(address); err != nil {
					cmd.PrintErrln(err)
				}
			}
			return webui.ServeSnapshot(ctx, ln, page)
		},
	}
	cmd.Flags().Uint16Var(&port, "port", 0, "The port to serve it on (default any free one)")
	cmd.Flags().StringVar(&host, "host", "localhost", "The address to serve it on: localhost or 127.0.0.1")
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "Print the address and open no browser")
	return cmd
}

func snapshotPage(cmd *cobra.Command, file string) ([]byte, error) {
	read := func() ([]byte, error) { return os.ReadFile(file) }
	if file == "-" {
		read = func() ([]byte, error) { return io.ReadAll(cmd.InOrStdin()) }
	}
	data, err := read()
	if err != nil {
		return nil, err
	}
	// PowerShell's > writes UTF-16.
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	return snapshot.Page(text)
}
