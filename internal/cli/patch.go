package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/internal/textfile"
	"github.com/joust-dev/joust/pkg/client"
)

type patchFlags struct {
	api               apiFlags
	query             queryFlags
	write             writeFlags
	patch, file, kind string
	local             bool
}

func newPatchCommand() *cobra.Command {
	var f patchFlags
	cmd := &cobra.Command{
		Use:               "patch TYPE NAME -p PATCH",
		Short:             "Change some fields of an API object",
		Long:              "Changes an object's metadata or spec. Its status is the daemon's to write.",
		Example:           `  joust patch configmap web-disable -p '{"data": {"isDisabled": "true"}}'`,
		ValidArgsFunction: completeObjects,
	}
	f.api.withAPI(cmd, f.run)
	onDaemon := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.local {
			return f.runLocally(cmd, args)
		}
		return onDaemon(cmd, args)
	}
	f.query.registerFiles(cmd)
	f.write.register(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&f.patch, "patch", "p", "", "The patch, as JSON or YAML")
	flags.StringVar(&f.file, "patch-file", "", "A file that holds the patch")
	flags.StringVar(&f.kind, "type", "strategic", "The sort of patch: strategic, merge or json")
	flags.BoolVar(&f.local, "local", false, "Patch the objects of --filename for --output, and ask no daemon")
	cmd.MarkFlagsOneRequired("patch", "patch-file")
	cmd.MarkFlagsMutuallyExclusive("patch", "patch-file")
	return cmd
}

func (f *patchFlags) read() (kind types.PatchType, patch []byte, err error) {
	kind = map[string]types.PatchType{
		"strategic": types.StrategicMergePatchType, "merge": types.MergePatchType, "json": types.JSONPatchType,
	}[f.kind]
	if kind == "" {
		return "", nil, fmt.Errorf("--type is %q: use strategic, merge or json", f.kind)
	}
	if patch = []byte(f.patch); f.file != "" {
		if patch, err = textfile.Read(f.file); err != nil {
			return "", nil, err
		}
	}
	if patch, err = yaml.ToJSON(patch); err != nil {
		return "", nil, fmt.Errorf("the patch is neither JSON nor YAML: %w", err)
	}
	return kind, patch, nil
}

func (f *patchFlags) runLocally(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return errors.New("--local takes its objects from --filename or --kustomize")
	}
	kind, patch, err := f.read()
	if err != nil {
		return err
	}
	report, err := f.write.output.newReporter(cmd, "")
	if err != nil {
		return err
	}
	targets, err := f.query.targets(cmd, nil)
	if err != nil {
		return err
	}
	return objects.Each(targets, func(t objects.Target) error {
		patched, err := objects.PatchManifest(t, kind, patch)
		if err != nil {
			return err
		}
		return report(patched, "patched")
	})
}

func (f *patchFlags) run(cmd *cobra.Command, c *client.Client, args []string) error {
	kind, patch, err := f.read()
	if err != nil {
		return err
	}
	if !cmd.Flags().Changed("validate") {
		f.write.validate = "warn" // as kubectl patch does
	}
	w, report, err := f.write.newWriter(cmd, c)
	if err != nil {
		return err
	}
	targets, err := f.query.targets(cmd, args)
	if err != nil {
		return err
	}
	return objects.Each(targets, func(t objects.Target) error {
		if t.Name == "" {
			return errors.New("name the object to patch")
		}
		before, err := t.Fetch(cmd.Context(), c)
		if err != nil {
			return err
		}
		after, err := w.Patch(cmd.Context(), t, kind, patch)
		if err != nil {
			return err
		}
		if !w.DryRun && after.GetResourceVersion() == before[0].GetResourceVersion() {
			return report(after, "patched (no change)")
		}
		return report(after, "patched")
	})
}
