package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
)

// mostTreeRows bounds a tree that repeats shared dependents, which can double with each level.
const mostTreeRows = 10_000

func newTreeViewCommand() *cobra.Command {
	var (
		client clientFlags
		tree   dependencyTree
	)
	cmd := &cobra.Command{
		Use:     "tree-view",
		Short:   "Show each resource under those that it depends on",
		Example: "  joust alpha tree-view --blockers",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			backend, err := client.backend(cmd)
			if err != nil {
				return err
			}
			state, err := backend.State(cmd.Context())
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(tree.draw(state.Resources), "\n"))
			return err
		},
	}
	client.register(cmd)
	cmd.Flags().BoolVar(&tree.blockers, "blockers", false, "Show only what waits, under what it waits for")
	cmd.Flags().BoolVar(&tree.dedupe, "dedupe", false, "Show a resource's dependents only the first time")
	return cmd
}

type dependencyTree struct {
	blockers, dedupe bool

	dependents map[string][]*view.Resource
	drawn      map[string]bool
	rows       []string
}

func (t *dependencyTree) draw(resources []*view.Resource) []string {
	t.dependents, t.drawn, t.rows = map[string][]*view.Resource{}, map[string]bool{}, nil
	exists := map[string]bool{}
	for _, r := range resources {
		exists[r.Name] = true
	}
	var roots []*view.Resource
	for _, r := range resources {
		parents := slices.DeleteFunc(slices.Clone(t.parents(r)), func(name string) bool { return !exists[name] })
		for _, parent := range parents {
			t.dependents[parent] = append(t.dependents[parent], r)
		}
		if len(parents) == 0 {
			roots = append(roots, r)
		}
	}
	for _, r := range roots {
		if !t.blockers || len(t.dependents[r.Name]) > 0 {
			t.add(r, "", "")
		}
	}
	if t.blockers && len(t.rows) == 0 {
		return []string{"No resource waits for another."}
	}
	return t.rows
}

func (t *dependencyTree) parents(r *view.Resource) []string {
	switch {
	case !t.blockers:
		return r.DependsOn
	case r.Status.Waiting != nil:
		return r.Status.Waiting.On
	}
	return nil
}

func (t *dependencyTree) add(r *view.Resource, branch, indent string) {
	row := fmt.Sprintf("%s%s (%s)", branch, termtext.Plain(r.Name), r.Health)
	if t.drawn[r.Name] && (t.dedupe || len(t.rows) > mostTreeRows) {
		t.rows = append(t.rows, row+", see above")
		return
	}
	t.rows, t.drawn[r.Name] = append(t.rows, row), true
	for i, dependent := range t.dependents[r.Name] {
		if i == len(t.dependents[r.Name])-1 {
			t.add(dependent, indent+"└── ", indent+"    ")
		} else {
			t.add(dependent, indent+"├── ", indent+"│   ")
		}
	}
}
