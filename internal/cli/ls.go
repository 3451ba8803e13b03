package cli

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/instance"
	"github.com/joust-dev/joust/internal/report"
	"github.com/joust-dev/joust/internal/termtext"
)

func newLsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "ls",
		Short:   "List your running daemons",
		Example: "  joust ls",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			running, err := instance.List()
			if err != nil {
				return err
			}
			return printAnswer(cmd, asJSON, append([]instance.Record{}, running...), func() string { return daemonTable(running) })
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print a JSON list")
	return cmd
}

func daemonTable(running []instance.Record) string {
	if len(running) == 0 {
		return "No joust is running.\n"
	}
	rows := [][]string{{"PID", "URL", "AGE", "COMMAND", "TILTFILE"}}
	for _, daemon := range running {
		command := daemon.Subcommand
		if daemon.Isolated {
			command += " --isolate"
		}
		age := time.Since(daemon.StartedAt).Round(time.Second)
		rows = append(rows, []string{strconv.Itoa(daemon.PID), daemon.WebURL(), age.String(), command, termtext.Plain(daemon.Tiltfile)})
	}
	return report.Table(rows)
}
