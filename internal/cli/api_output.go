package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/internal/objprint"
	"github.com/joust-dev/joust/pkg/client"
)

// outputFlags choose how objects are printed.
type outputFlags struct{ objprint.Format }

func (f *outputFlags) register(cmd *cobra.Command, moreFormats string) {
	flags := cmd.Flags()
	flags.StringVarP(&f.Output, "output", "o", "", "Print as "+moreFormats+objprint.Formats)
	flags.StringVar(&f.Template, "template", "", "The template of --output, or its file")
	flags.BoolVar(&f.AllowMissingKeys, "allow-missing-template-keys", true, "Let a template name fields that an object lacks")
	flags.BoolVar(&f.ShowManagedFields, "show-managed-fields", false, "Keep metadata.managedFields in the output")
}

// reporter prints an object in the chosen format, or else a line that says what happened to it.
type reporter func(obj *objects.Object, outcome string) error

func (f *outputFlags) newReporter(cmd *cobra.Command, suffix string) (reporter, error) {
	printer, err := f.NewPrinter(cmd.OutOrStdout())
	return func(obj *objects.Object, outcome string) error {
		if printer != nil {
			return printer.Print(obj)
		}
		name := qualifiedName(obj)
		if outcome == "deleted" {
			name = fmt.Sprintf("%s %q", qualifiedKind(obj), obj.GetName())
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), name, outcome+suffix)
		return err
	}, err
}

// writeFlags belong to the verbs that change objects.
type writeFlags struct {
	output                         outputFlags
	dryRun, validate, fieldManager string
}

func (f *writeFlags) registerDryRun(cmd *cobra.Command) {
	f.output.register(cmd, "")
	cmd.Flags().StringVar(&f.dryRun, "dry-run", "none", "With client or server, have the daemon check the change and store nothing")
	cmd.Flags().Lookup("dry-run").NoOptDefVal = "client"
}

func (f *writeFlags) register(cmd *cobra.Command) {
	f.registerDryRun(cmd)
	cmd.Flags().StringVar(&f.validate, "validate", "strict", "What an unknown field gets: strict (an error), warn or ignore")
	cmd.Flags().Lookup("validate").NoOptDefVal = "strict"
	cmd.Flags().StringVar(&f.fieldManager, "field-manager", "joust", "Who is recorded as owning the fields written")
}

func (f *writeFlags) newWriter(cmd *cobra.Command, c *client.Client) (*objects.Writer, reporter, error) {
	w := &objects.Writer{Client: c, FieldManager: f.fieldManager}
	switch strings.ToLower(f.validate) {
	case "strict", "true", "":
		w.Validation = metav1.FieldValidationStrict
	case "warn":
		w.Validation = metav1.FieldValidationWarn
	case "ignore", "false":
		w.Validation = metav1.FieldValidationIgnore
	default:
		return nil, nil, fmt.Errorf("--validate is %q: use strict, warn or ignore", f.validate)
	}
	suffix := ""
	switch f.dryRun {
	case "none", "false":
	case "client", "true":
		w.DryRun, suffix = true, " (dry run)"
	case "server":
		w.DryRun, suffix = true, " (server dry run)"
	default:
		return nil, nil, fmt.Errorf("--dry-run is %q: use none, client or server", f.dryRun)
	}
	report, err := f.output.newReporter(cmd, suffix)
	return w, report, err
}
