package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// switchFlags belong to enable and disable.
type switchFlags struct {
	client            clientFlags
	enable, all, only bool
	labels            []string
}

func newEnableCommand() *cobra.Command {
	f := switchFlags{enable: true}
	cmd := &cobra.Command{
		Use:     "enable RESOURCE...",
		Short:   "Switch resources on",
		Long:    "Switches resources on. Those that they depend on stay as they are.",
		Example: "  joust enable docs\n  joust enable --only api db\n  joust enable -l frontend",
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&f.only, "only", false, "Switch every other resource off")
	cmd.MarkFlagsMutuallyExclusive("all", "only")
	return cmd
}

func newDisableCommand() *cobra.Command {
	var f switchFlags
	cmd := &cobra.Command{
		Use:     "disable RESOURCE...",
		Short:   "Switch resources off",
		Long:    "Stops the resources' processes and deletes what they deployed, but for volume claims and namespaces.",
		Example: "  joust disable docs\n  joust disable --all",
	}
	f.register(cmd)
	return cmd
}

func (f *switchFlags) register(cmd *cobra.Command) {
	f.client.register(cmd)
	cmd.Flags().BoolVar(&f.all, "all", false, "Every resource")
	cmd.Flags().StringSliceVarP(&f.labels, "labels", "l", nil, "The resources with any of these labels")
	cmd.MarkFlagsMutuallyExclusive("all", "labels")
	cmd.ValidArgsFunction, cmd.RunE = completeNames("uiresource"), f.run
}

func (f *switchFlags) run(cmd *cobra.Command, names []string) error {
	switch {
	case f.all && len(names) > 0:
		return errors.New("give names or --all, not both")
	case !f.all && len(names) == 0 && len(f.labels) == 0:
		return errors.New("name a resource, or pass --labels or --all")
	}
	backend, err := f.client.backend(cmd)
	if err != nil {
		return err
	}
	state, err := backend.State(cmd.Context())
	if err != nil {
		return err
	}
	chosen, others, err := f.choose(state, names)
	if err != nil {
		return err
	}
	if len(chosen) == 0 && !f.all {
		cmd.PrintErrf("Warning: no resource has any of the labels %q\n", f.labels)
	}
	if f.only && len(others) > 0 { // first, so that their ports are freed
		if err := backend.SetEnabled(cmd.Context(), false, others...); err != nil {
			return err
		}
	}
	if len(chosen) == 0 {
		return nil
	}
	return backend.SetEnabled(cmd.Context(), f.enable, chosen...)
}

func (f *switchFlags) choose(state *view.State, names []string) (chosen, others []string, err error) {
	var known []string
	for _, r := range state.Resources {
		known = append(known, r.Name)
		labelled := slices.ContainsFunc(r.Labels, func(label string) bool { return slices.Contains(f.labels, label) })
		switch {
		case slices.Contains(names, r.Name):
			chosen = append(chosen, r.Name)
		case r.Type == joustv1.ResourceTiltfile:
		case f.all || labelled:
			chosen = append(chosen, r.Name)
		default:
			others = append(others, r.Name)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, nil, fmt.Errorf("no such resource %q%s", name, usererr.DidYouMean(name, known))
		}
	}
	return chosen, others, nil
}
