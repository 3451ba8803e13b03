package cli

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/apischema"
	"github.com/joust-dev/joust/pkg/apis"
)

type apiResourcesFlags struct {
	group, sortBy, output string
	namespaced, noHeaders bool
	verbs                 []string
}

func newAPIResourcesCommand() *cobra.Command {
	var f apiResourcesFlags
	cmd := &cobra.Command{
		Use:     "api-resources",
		Short:   "List the kinds of API object",
		Example: "  joust api-resources --api-group tilt.dev",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.group, "api-group", "", "Only the kinds of this group")
	flags.BoolVar(&f.namespaced, "namespaced", false, "Only the kinds that have a namespace, or with =false those that do not")
	flags.StringSliceVar(&f.verbs, "verbs", nil, "Only the kinds that allow these verbs")
	flags.StringVar(&f.sortBy, "sort-by", "", "Sort by name or kind, not by group")
	flags.StringVarP(&f.output, "output", "o", "", "Print as name or wide")
	flags.BoolVar(&f.noHeaders, "no-headers", false, "Leave out the header")
	flags.Bool("cached", false, "")
	_ = flags.MarkDeprecated("cached", "there is no cache")
	needsNoDaemon(cmd)
	return cmd
}

func (f *apiResourcesFlags) run(cmd *cobra.Command, _ []string) error {
	if !slices.Contains([]string{"", "name", "wide"}, f.output) {
		return fmt.Errorf("--output is %q: use name or wide", f.output)
	}
	unknownVerb := slices.ContainsFunc(f.verbs, func(verb string) bool { return !slices.Contains(apischema.Verbs, verb) })
	kinds := slices.DeleteFunc(apis.Kinds(), func(k *apis.Kind) bool {
		return unknownVerb || f.group != "" && f.group != k.GroupVersion.Group || cmd.Flags().Changed("namespaced") && f.namespaced != k.Namespaced
	})
	switch f.sortBy {
	case "":
	case "name":
		slices.SortFunc(kinds, func(a, b *apis.Kind) int { return strings.Compare(a.Plural, b.Plural) })
	case "kind":
		slices.SortFunc(kinds, func(a, b *apis.Kind) int { return strings.Compare(a.Name, b.Name) })
	default:
		return fmt.Errorf("--sort-by is %q: use name or kind", f.sortBy)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 8, 3, ' ', 0)
	row := func(name, cells, verbs string) {
		switch f.output {
		case "name":
			cells = name
		case "wide":
			cells += "\t" + verbs
		}
		_, _ = fmt.Fprintln(table, cells) // Flush reports a failure
	}
	if !f.noHeaders && f.output != "name" {
		row("", "NAME\tSHORTNAMES\tAPIVERSION\tNAMESPACED\tKIND", "VERBS")
	}
	for _, k := range kinds {
		cells := fmt.Sprintf("%s\t%s\t%s\t%t\t%s", k.Plural, strings.Join(k.ShortNames, ","), k.GroupVersion, k.Namespaced, k.Name)
		row(k.GVR().GroupResource().String(), cells, strings.Join(apischema.Verbs, ","))
	}
	return table.Flush()
}
