package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/daemon"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/pkg/apis"
)

type updogFlags struct {
	address addressFlags
	query   queryFlags
}

func newUpdogCommand() *cobra.Command {
	var f updogFlags
	cmd := &cobra.Command{
		Use:     "updog -f FILE",
		Short:   "Run API objects with no Tiltfile, and print their logs until Ctrl-C",
		Example: "  joust alpha updog -f objects.yaml",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	f.address.register(cmd)
	cmd.Flags().StringSliceVarP(&f.query.Files, "filename", "f", nil, "Read objects from this file or folder, or - for standard input")
	_ = cmd.MarkFlagRequired("filename")
	return cmd
}

func (f *updogFlags) run(cmd *cobra.Command, _ []string) error {
	if err := f.address.resolve(cmd); err != nil {
		return err
	}
	targets, err := f.query.targets(cmd, nil)
	if err != nil {
		return err
	}
	options := daemon.Options{Options: controller.Options{Subcommand: "up", Host: f.address.host, Port: f.address.port, Color: useColor()}}
	options.PortGiven = f.address.portGiven
	if options.Objects, err = typedObjects(targets); err != nil {
		return err
	}
	// The first file stands for the project, as a Tiltfile would.
	if options.Tiltfile, err = filepath.Abs(f.query.Files[0]); err != nil {
		return err
	}
	ctx, d, err := startDaemon(cmd, options)
	if err != nil {
		return err
	}
	defer streamLogs(cmd, d, logs.Filter{Level: logs.Info})()
	defer d.Stop()
	<-ctx.Done()
	return nil
}

func typedObjects(targets []objects.Target) ([]apis.Object, error) {
	objs := make([]apis.Object, len(targets))
	for i, t := range targets {
		objs[i] = t.Kind.New()
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(t.Manifest.Object, objs[i], true); err != nil {
			return nil, fmt.Errorf("%s: %w", t.Place, err)
		}
		objs[i].SetNamespace(t.Namespace)
	}
	return objs, nil
}
