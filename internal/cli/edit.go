package cli

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/pkg/client"
)

type editFlags struct {
	api                   apiFlags
	query                 queryFlags
	write                 writeFlags
	editor                objectEditor
	saveConfig, showPatch bool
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
	f.editor.register(cmd)
	cmd.Flags().BoolVar(&f.saveConfig, "save-config", false, "Record each edited object, as apply does")
	cmd.Flags().BoolVar(&f.showPatch, "output-patch", false, "Print each patch that is sent")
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
	return f.editor.edit(cmd, objs, func(changed []objects.Target, untouched bool) error {
		if untouched {
			cmd.PrintErrln("Edit cancelled, no changes made.")
			return nil
		}
		return objects.Each(changed, func(t objects.Target) error {
			i := slices.IndexFunc(objs, func(obj *objects.Object) bool { return objects.TargetOf(obj) == objects.TargetOf(t.Manifest) })
			if i < 0 {
				return fmt.Errorf("%s: an object's kind, name and namespace cannot be edited", t.Place)
			}
			if f.saveConfig {
				if err := objects.RecordEdited(t.Manifest); err != nil {
					return err
				}
			}
			saved, patch, err := w.Edit(cmd.Context(), objs[i], t.Manifest)
			if err != nil {
				return err
			}
			if f.showPatch {
				fmt.Fprintln(cmd.OutOrStdout(), "Patch:", termtext.Plain(string(patch)))
			}
			return report(saved, "edited")
		})
	})
}

// objectEditor shows objects in the user's editor.
type objectEditor struct{ crlf bool }

func (e *objectEditor) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&e.crlf, "windows-line-endings", false, "End the lines in the editor with CRLF")
}

// edit passes on what was saved. untouched means that it is what was shown, or nothing.
func (e *objectEditor) edit(cmd *cobra.Command, objs []*objects.Object, use func(saved []objects.Target, untouched bool) error) (err error) {
	documents := make([][]byte, len(objs))
	for i, obj := range objs {
		obj.SetManagedFields(nil)
		if documents[i], err = yaml.Marshal(obj.Object); err != nil {
			return err
		}
	}
	text := bytes.Join(documents, []byte("---\n"))
	shown := text
	if e.crlf {
		shown = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return editText(cmd, ".yaml", shown, func(edited []byte) error {
		saved, err := objects.Parse("the edited text", edited, "default")
		if err != nil {
			return err
		}
		return use(saved, len(saved) == 0 || bytes.Equal(text, edited))
	})
}
