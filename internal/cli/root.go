// Package cli holds joust's commands, a file each. A command parses flags, calls a package and prints.
package cli

//go:generate go run ../../cmd/joust dump cli-docs --dir ../../docs/reference

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/termtext"
)

// commands lists every top-level command, by the group that help shows it in.
var commands = []struct {
	title    string
	commands []func() *cobra.Command
}{
	{"Run a project:", []func() *cobra.Command{
		newInitCommand,
		newUpCommand,
		newCICommand,
		newDownCommand,
		newAttachCommand,
		newStopCommand,
		newLsCommand,
		newClusterCommand,
	}},
	{"Ask and steer a running one:", []func() *cobra.Command{
		newStatusCommand,
		newWhyCommand,
		newLogsCommand,
		newEnvCommand,
		newExecCommand,
		newTriggerCommand,
		newEnableCommand,
		newDisableCommand,
		newArgsCommand,
		newClickCommand,
		newSnapshotCommand,
		newMCPCommand,
	}},
	{"Work with API objects:", []func() *cobra.Command{
		newGetCommand,
		newDescribeCommand,
		newWaitCommand,
		newApplyCommand,
		newCreateCommand,
		newPatchCommand,
		newEditCommand,
		newDeleteCommand,
		newExplainCommand,
		newAPIResourcesCommand,
	}},
	{"Tools:", []func() *cobra.Command{
		newDoctorCommand,
		newDockerCommand,
		newDockerPruneCommand,
		newModelsCommand,
		newPodExecCommand,
		newClusterBoxCommand,
		newDocsCommand,
		newAlphaCommand,
		newDumpCommand,
		newCompletionCommand,
		newVersionCommand,
		newVerifyInstallCommand,
		newAnalyticsCommand,
		newLSPCommand,
		newDemoCommand,
	}},
}

// exitError ends the program with a code of its own. Nothing is printed if err is nil.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// Main runs the command line and returns the exit code.
func Main(args []string) int {
	root := newRootCommand(programName(args[0]))
	root.SetArgs(args[1:])
	err := root.ExecuteContext(context.Background())
	if err == nil {
		return 0
	}
	code := 1
	if exit, ok := errors.AsType[*exitError](err); ok {
		code, err = exit.code, exit.err
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", termtext.Block(err.Error(), false))
	}
	return code
}

// programName is "tilt" when the binary is installed under that name, else "joust".
func programName(path string) string {
	if strings.TrimSuffix(filepath.Base(path), ".exe") == "tilt" {
		return "tilt"
	}
	return "joust"
}

func newRootCommand(name string) *cobra.Command {
	root := &cobra.Command{
		Use:           name,
		Short:         "Build, deploy and watch the services of a project",
		Example:       "  joust up",
		Version:       versionText(name),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	flags := root.PersistentFlags()
	flags.BoolP("debug", "d", false, "Show debug messages in logs")
	flags.BoolP("verbose", "v", false, "Show debug messages in logs")
	flags.Int("klog", 0, "Print the Kubernetes client's own messages up to this level on standard error")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		level, _ := cmd.Flags().GetInt("klog")
		return routeLibraryLogs(level)
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w. See `%s --help`", err, cmd.CommandPath())
	})
	for _, group := range commands {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, newCommand := range group.commands {
			cmd := newCommand()
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	return root
}

// verbose reports whether debug messages were asked for.
func verbose(cmd *cobra.Command) bool {
	debug, _ := cmd.Flags().GetBool("debug")
	verbose, _ := cmd.Flags().GetBool("verbose")
	return debug || verbose
}
