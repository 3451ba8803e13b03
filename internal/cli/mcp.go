package cli

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/mcpserver"
	"github.com/joust-dev/joust/internal/view"
)

func newMCPCommand() *cobra.Command {
	var client clientFlags
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve status, logs, why, trigger and wait to a coding tool",
		Long: `Speaks the Model Context Protocol on standard input and output. Each call goes to the daemon
of the current folder, which may be started later. Most tools take this setting:

  {"mcpServers": {"joust": {"command": "joust", "args": ["mcp"]}}}`,
		Example: "  joust mcp",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			server := mcpserver.New(func() (view.Backend, error) {
				own := client // calls run concurrently
				return own.backend(cmd)
			})
			return server.Run(cmd.Context(), &mcp.StdioTransport{})
		},
	}
	client.register(cmd)
	return cmd
}
