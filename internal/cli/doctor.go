package cli

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/doctor"
	"github.com/joust-dev/joust/internal/termtext"
)

func newDoctorCommand() *cobra.Command {
	var load loadFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine has what the project needs",
		Long: `Reads the Tiltfile and the files that it loads, without running them, and checks for the engines
and programs that they call for. Each lack comes with how to mend it. The exit code is 0 either way.`,
		Example: "  joust doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, noTiltfile := load.options("doctor", nil)
			if noTiltfile != nil && load.file != "" {
				return noTiltfile
			}
			var report strings.Builder
			fmt.Fprintf(&report, "joust: %s\nTilt: %s\nSystem: %s-%s\n", versionText("joust"), versionText("tilt"), runtime.GOOS, runtime.GOARCH)
			for _, section := range doctor.Examine(cmd.Context(), options.Tiltfile, load.context, load.namespace) {
				report.WriteString("---\n" + section.Title + "\n")
				for _, line := range section.Lines {
					report.WriteString("- " + termtext.Plain(line) + "\n")
				}
			}
			_, err := fmt.Fprint(cmd.OutOrStdout(), report.String())
			return err
		},
	}
	load.register(cmd)
	return cmd
}
