package cli

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/pkg/client"
)

type editFlags struct {
	api   apiFlags
	query queryFlags
	write writeFlags
}

func newEditCommand() *cobra.Command {
	var f editFlags
	cmd := &cobra.Command{
		Use:               "edit TYPE [NAME...] | TYPE/NAME...",
		Short:             "Change API objects in your editor",
		Long:              "Opens objects as YAML in $JOUST_EDITOR, $TILT_EDITOR or $EDITOR, and sends what you changed.",
		Example:           "  joust edit cmd my-server",
		ValidArgsFunction: completeObjects,
	}
	f.api.withAPI(cmd, f.run)
	f.query.registerFiles(cmd)
	f.write.register(cmd)
	return cmd
}

func (f *editFlags) run(cmd *cobra.Command, c *client.Client, args []string) error {
	w, report, err := f.write.newWriter(cmd, c)
	if err != nil {
		return err
	}
	targets, err := f.query.targets(cmd, args)
	if err != nil {
		return err
	}
	objs, err := objects.FetchAll(cmd.Context(), c, targets, false)
	if err != nil {
		return err
	}
	if len(objs) == 0 {
		return errors.New("there are no such objects to edit")
	}
	documents := make([][]byte, len(objs))
	for i, obj := range objs {
		obj.SetManagedFields(nil)
		if documents[i], err = yaml.Marshal(obj.Object); err != nil {
			return err
		}
	}
	text := bytes.Join(documents, []byte("---\n"))
	return editText(cmd, ".yaml", text, func(edited []byte) error {
		changed, err := objects.Parse("the edited text", edited, "")
		if err == nil && (len(changed) == 0 || bytes.Equal(text, edited)) {
			cmd.PrintErrln("Edit cancelled, no changes made.")
			return nil
		}
		return errors.Join(err, objects.Each(changed, func(t objects.Target) error {
			i := slices.IndexFunc(objs, func(obj *objects.Object) bool { return objects.TargetOf(obj) == objects.TargetOf(t.Manifest) })
			if i < 0 {
				return fmt.Errorf("%s: an object's kind, name and namespace cannot be edited", t.Place)
			}
			saved, err := w.Edit(cmd.Context(), objs[i], t.Manifest)
			if err != nil {
				return err
			}
			return report(saved, "edited")
		}))
	})
}
