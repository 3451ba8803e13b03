package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/objects"
	"github.com/joust-dev/joust/pkg/apis"
)

// completeObjects offers a type, and then the names of its objects.
func completeObjects(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return completeNames(args[0])(cmd, args[1:], typed)
	}
	var types []string
	for _, kind := range apis.Kinds() {
		if strings.HasPrefix(kind.Plural, typed) {
			types = append(types, kind.Plural)
		}
	}
	return types, cobra.ShellCompDirectiveNoFileComp
}

// completeNames offers the names of a type's objects, or nothing while no daemon runs.
func completeNames(kindName string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
		var f apiFlags
		f.port, _ = cmd.Flags().GetInt("port")
		f.host, _ = cmd.Flags().GetString("host")
		kind := apis.Lookup(kindName)
		if c, err := f.connect(cmd); err == nil && kind != nil {
			objs, _ := objects.Target{Kind: kind}.Fetch(cmd.Context(), c)
			for _, obj := range objs {
				if name := obj.GetName(); strings.HasPrefix(name, typed) && !slices.Contains(args, name) {
					names = append(names, name)
				}
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
