package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/localcluster"
	"github.com/joust-dev/joust/internal/report"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/xdg"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	"github.com/joust-dev/joust/pkg/client"
)

// clusterStatus is what `cluster list` and `cluster status` print of one cluster.
type clusterStatus struct {
	Name     string `json:"name"`
	Tiltfile string `json:"tiltfile"`
	Running  bool   `json:"running"`
	// FromDaemon is false if Status was read from the cluster's files.
	FromDaemon bool                       `json:"fromDaemon"`
	Status     joustv1.LocalClusterStatus `json:"status"`
}

func storedClusters(ctx context.Context, stateDirs ...string) ([]clusterStatus, error) {
	made, err := localcluster.List(ctx, stateDirs...)
	all := []clusterStatus{}
	for _, c := range made {
		all = append(all, clusterStatus{Name: c.Name, Tiltfile: c.Tiltfile, Running: c.Running, Status: c.Status})
	}
	return all, err
}

func (c *clusterStatus) state() string {
	switch {
	case c.Status.Phase == joustv1.ClusterError:
		return "unreadable"
	case !c.Running:
		return "stopped"
	case c.Status.Phase == joustv1.ClusterScheduled:
		return "changing"
	}
	return "running"
}

func newClusterListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the clusters of all your projects",
		Long:    "Reads their files, and needs no daemon. A node counts as ready if it has joined and runs.",
		Example: "  joust cluster list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			all, err := storedClusters(cmd.Context(), xdg.ProjectDirs()...)
			if err != nil {
				return err
			}
			slices.SortStableFunc(all, func(a, b clusterStatus) int { return cmp.Compare(a.Tiltfile, b.Tiltfile) })
			return printAnswer(cmd, asJSON, all, func() string { return clusterTable(all) })
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print a JSON list")
	return cmd
}

func clusterTable(all []clusterStatus) string {
	if len(all) == 0 {
		return "There is no cluster on this machine.\n"
	}
	rows := [][]string{{"NAME", "STATE", "NODES", "DRIVER", "VERSION", "TILTFILE"}}
	for _, c := range all {
		project := cmp.Or(c.Tiltfile, "unknown")
		if _, err := os.Stat(c.Tiltfile); c.Tiltfile != "" && errors.Is(err, fs.ErrNotExist) {
			project += " (gone)"
		}
		rows = append(rows, []string{c.Name, c.state(), c.Status.NodeTally(), c.Status.Driver, c.Status.Version, termtext.Plain(project)})
	}
	return termtext.Block(report.Table(rows), false)
}

func newClusterStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status [NAME]",
		Short:   "Show the nodes, load balancers and tasks of this project's clusters",
		Long:    "Asks the daemon if one runs, and reads the clusters' files if not. It exits with 0 whatever their state.",
		Example: "  joust cluster status\n  joust cluster status dev --json",
		Args:    cobra.MaximumNArgs(1),
	}
	asJSON := cmd.Flags().Bool("json", false, "Print a JSON list")
	return withProject(cmd, func(cmd *cobra.Command, p *clusterProject, args []string) error {
		all, err := p.statuses(cmd.Context())
		if err != nil {
			return err
		}
		if len(args) > 0 || len(all) == 0 && !*asJSON {
			var names []string
			for _, c := range all {
				names = append(names, c.Name)
			}
			name, err := p.choose(cmd.Context(), args, names)
			if err != nil {
				return err
			}
			all = all[slices.Index(names, name):][:1]
		}
		return printAnswer(cmd, *asJSON, all, func() string {
			var paragraphs []string
			for _, c := range all {
				paragraphs = append(paragraphs, p.describe(cmd.Context(), c))
			}
			return strings.Join(paragraphs, "\n")
		})
	})
}

// statuses takes the daemon's word for the clusters that it looks after, and the files' for the rest.
func (p *clusterProject) statuses(ctx context.Context) ([]clusterStatus, error) {
	all, err := storedClusters(ctx, p.stateDir)
	if err != nil || p.daemon == nil {
		return all, err
	}
	declared, err := listFrom[joustv1.LocalCluster](ctx, p)
	for _, c := range declared {
		i := slices.IndexFunc(all, func(stored clusterStatus) bool { return stored.Name == c.Name })
		if i < 0 {
			i, all = len(all), append(all, clusterStatus{Name: c.Name, Tiltfile: p.tiltfile})
		} else if c.Status.Phase == joustv1.ClusterPending { // it is disabled
			continue
		}
		all[i].FromDaemon, all[i].Status = true, c.Status
	}
	return all, err
}

func listFrom[T any](ctx context.Context, p *clusterProject) ([]T, error) {
	api, err := client.Find(p.daemon.Port)
	if err != nil {
		return nil, err
	}
	defer api.Close()
	return client.List[T](ctx, api, "")
}

func (p *clusterProject) describe(ctx context.Context, c clusterStatus) string {
	state := c.state()
	if c.FromDaemon {
		// One that was made through the API has no resource to ask about.
		if why, err := report.Why(ctx, p.backend(), c.Name); err == nil && why.LocalCluster != nil {
			return why.Text()
		}
		state = strings.ToLower(string(c.Status.Phase))
	}
	s := &c.Status
	facts := slices.DeleteFunc([][]string{
		{"Note", s.Message}, {"Version", s.Version}, {"Driver", s.Driver}, {"Kubeconfig", s.DirectKubeconfig}, {"Registry", s.Registry},
	}, func(row []string) bool { return row[1] == "" })
	var nodes [][]string
	for _, node := range s.Nodes {
		readiness := "not ready"
		if node.Ready {
			readiness = "ready"
		}
		nodes = append(nodes, []string{node.Name, string(node.Phase), readiness, node.Address})
	}
	text := fmt.Sprintf("%s: %s, %s nodes\n", c.Name, state, s.NodeTally()) + indentedTable("  ", facts)
	if len(nodes) > 0 {
		text += "\n" + indentedTable("  ", nodes)
	}
	if !c.FromDaemon && c.Running {
		text += "\nNo daemon looks after it: its load balancers are closed, and it is neither repaired nor scaled.\n"
	}
	return termtext.Block(text, false)
}
