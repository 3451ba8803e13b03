package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/apischema"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/objprint"
	"github.com/joust-dev/joust/internal/view"
	webclient "github.com/joust-dev/joust/internal/webui/client"
	"github.com/joust-dev/joust/pkg/apis"
)

func newDumpCommand() *cobra.Command {
	return commandGroup("dump", "Print internal state, whose form may change", "  joust dump engine",
		newDaemonDump("engine", "Print the daemon's state as JSON", dumpRoute("/api/dump/engine")),
		newDaemonDump("webview", "Print what Tilt's /api/view holds, as JSON", dumpRoute("/api/view")),
		newDaemonDump("logstore", "Print every log line that is kept, as JSON", dumpLogs),
		newDumpOpenAPICommand(),
		newDocsDump("api-docs", "api-kinds.md", "Write the reference of the API's kinds", writeAPIReference),
		newDocsDump("cli-docs", "cli.md", "Write the reference of these commands", writeCLIReference),
		newImageDeployRefCommand(),
	)
}

// commandGroup returns a command that only holds others, and refuses a name that is none of them.
func commandGroup(name, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Example: example, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

func printIndented(cmd *cobra.Command, data []byte) error {
	var indented bytes.Buffer
	if err := json.Indent(&indented, bytes.TrimSpace(data), "", "  "); err != nil {
		return err
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), &indented)
	return err
}

func newDaemonDump(name, short string, fetch func(*cobra.Command, *webclient.Client) ([]byte, error)) *cobra.Command {
	var client clientFlags
	cmd := &cobra.Command{
		Use: name, Short: short, Example: "  joust dump " + name, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			backend, err := client.backend(cmd)
			if err != nil {
				return err
			}
			data, err := fetch(cmd, backend)
			if err != nil {
				return err
			}
			return printIndented(cmd, data)
		},
	}
	client.register(cmd)
	return cmd
}

func dumpRoute(path string) func(*cobra.Command, *webclient.Client) ([]byte, error) {
	return func(cmd *cobra.Command, backend *webclient.Client) ([]byte, error) {
		body, err := backend.Open(cmd.Context(), path, nil)
		if err != nil {
			return nil, err
		}
		defer func() { _ = body.Close() }()
		return io.ReadAll(body)
	}
}

func dumpLogs(cmd *cobra.Command, backend *webclient.Client) ([]byte, error) {
	lines := []logs.Line{}
	err := backend.ReadLogs(cmd.Context(), view.LogQuery{Level: logs.Debug}, func(batch []logs.Line) error {
		lines = append(lines, batch...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return json.Marshal(map[string][]logs.Line{"lines": lines})
}

func newDumpOpenAPICommand() *cobra.Command {
	return &cobra.Command{
		Use: "openapi", Short: "Print the API's Swagger 2.0 document", Example: "  joust dump openapi", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			data, err := apischema.OpenAPIV2(apis.Kinds())
			if err != nil {
				return err
			}
			return printIndented(cmd, data)
		},
	}
}

func newDocsDump(name, file, short string, write func(page *bytes.Buffer, root *cobra.Command) error) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use: name, Short: short + " to " + file, Example: "  joust dump " + name + " --dir docs/reference", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var page bytes.Buffer
			if err := write(&page, cmd.Root()); err != nil {
				return err
			}
			if err := os.MkdirAll(dir, 0o755); err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(dir, file), page.Bytes(), 0o644)
		},
	}
	cmd.Flags().StringVar(&dir, "dir", ".", "The folder to write to")
	return cmd
}

func writeAPIReference(page *bytes.Buffer, _ *cobra.Command) error {
	page.WriteString("# API kinds\n\n`joust explain TYPE.FIELD` describes each field.\n")
	for _, kind := range apis.Kinds() {
		fmt.Fprintf(page, "\n## %s\n\n```text\n", kind.Name)
		if err := objprint.Explain(page, kind, nil, true); err != nil {
			return err
		}
		page.WriteString("```\n")
	}
	return nil
}
