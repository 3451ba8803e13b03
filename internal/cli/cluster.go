package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/instance"
	"github.com/joust-dev/joust/internal/localcluster"
	"github.com/joust-dev/joust/internal/usererr"
	webclient "github.com/joust-dev/joust/internal/webui/client"
	"github.com/joust-dev/joust/internal/xdg"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func newClusterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "cluster", Short: "Look after the clusters that cluster() makes", Example: "  joust cluster list",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		newClusterPlanCommand(),
		newClusterListCommand(),
		newClusterStatusCommand(),
		newClusterKubeconfigCommand(),
		newClusterCloudConfigCommand(),
		newClusterRetryCommand(),
		newClusterDeleteCommand(),
		newClusterImageCommand(),
	)
	return cmd
}

// clusterProject is the project whose clusters a command is about. Its Tiltfile need not exist any more.
type clusterProject struct {
	tiltfile, stateDir string
	// daemon is nil if none runs.
	daemon *instance.Record
}

// withProject registers --file, and makes run the command's action.
func withProject(cmd *cobra.Command, run func(*cobra.Command, *clusterProject, []string) error) *cobra.Command {
	file := cmd.Flags().StringP("file", "f", "", "The project's Tiltfile, even if it is gone (default: this folder's)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		project, err := findClusterProject(*file)
		if err != nil {
			return err
		}
		return run(cmd, project, args)
	}
	return cmd
}

func findClusterProject(file string) (*clusterProject, error) {
	running, err := instance.List()
	if err != nil {
		return nil, err
	}
	if file == "" {
		file = defaultTiltfile()
		dir, _ := os.Getwd()
		if _, err := os.Stat(file); err != nil {
			if near := instance.ForFolder(running, dir); len(near) > 0 {
				file = near[0].Tiltfile
			}
		}
	}
	path, err := filepath.Abs(file)
	project := &clusterProject{tiltfile: path, stateDir: xdg.ProjectDir(path)}
	if i := slices.IndexFunc(running, func(r instance.Record) bool { return r.Tiltfile == path }); i >= 0 {
		project.daemon = &running[i]
	}
	return project, err
}

func (p *clusterProject) backend() *webclient.Client {
	return webclient.New(p.daemon.Host, p.daemon.Port)
}

// choose returns the name in args, or else the only one among names.
func (p *clusterProject) choose(ctx context.Context, args, names []string) (string, error) {
	switch {
	case len(args) > 0 && slices.Contains(names, args[0]):
		return args[0], nil
	case len(args) > 0:
		return "", p.noSuchCluster(ctx, args[0], names)
	case len(names) == 0:
		return "", &usererr.Error{What: p.tiltfile + " has no cluster", Next: "Declare one with cluster(), and `joust up` makes it. `joust cluster list` shows those of all projects."}
	case len(names) > 1:
		return "", &usererr.Error{What: "this project has the clusters " + strings.Join(names, ", "), Next: "Name one."}
	}
	return names[0], nil
}

// chooseMade is choose among the clusters that exist.
func (p *clusterProject) chooseMade(ctx context.Context, args []string) (localcluster.Summary, error) {
	made, err := localcluster.List(ctx, p.stateDir)
	if err != nil {
		return localcluster.Summary{}, err
	}
	name, err := p.choose(ctx, args, namesOfClusters(made))
	if err != nil {
		return localcluster.Summary{}, err
	}
	return made[slices.Index(namesOfClusters(made), name)], nil
}

func namesOfClusters(clusters []localcluster.Summary) (names []string) {
	for _, c := range clusters {
		names = append(names, c.Name)
	}
	return names
}

func (p *clusterProject) noSuchCluster(ctx context.Context, name string, names []string) error {
	next := "`joust cluster list` shows those of all projects."
	all, _ := localcluster.List(ctx, xdg.ProjectDirs()...) // only for the hint
	for _, other := range all {
		if other.Name == name && other.StateDir != p.stateDir && other.Tiltfile != "" {
			next = fmt.Sprintf("To reach another project's of that name, add `--file %s`.", process.Quote(other.Tiltfile))
		}
	}
	return &usererr.Error{What: fmt.Sprintf("%s has no cluster named %q%s", p.tiltfile, name, usererr.DidYouMean(name, names)), Next: next}
}

func newClusterKubeconfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig [NAME]",
		Short: "Print the path of a cluster's kubeconfig",
		Long: `Pass it to kubectl --kubeconfig: your own is never changed. If a load balancer has the API role, the file dials that,
which works only while the daemon runs. The one that --direct gives works whenever the nodes run.`,
		Example: "  joust cluster kubeconfig dev --direct",
		Args:    cobra.MaximumNArgs(1),
	}
	direct := cmd.Flags().Bool("direct", false, "Give the kubeconfig that needs no daemon")
	return withProject(cmd, func(cmd *cobra.Command, p *clusterProject, args []string) error {
		cluster, err := p.chooseMade(cmd.Context(), args)
		if err != nil {
			return err
		}
		directPath := localcluster.DirectKubeconfigPath(p.stateDir, cluster.Name)
		path := localcluster.KubeconfigPath(p.stateDir, cluster.Name)
		if *direct {
			path = directPath
		}
		config, err := kube.LoadConfigFile(path, "")
		if err != nil {
			return &usererr.Error{What: "the cluster " + cluster.Name + " has no kubeconfig yet", Cause: err, Next: "`joust cluster status` says how far it is."}
		}
		if !cluster.Running {
			cmd.PrintErrf("Warning: the cluster %s is stopped. `joust up` starts it again.\n", cluster.Name)
		} else if other, err := kube.LoadConfigFile(directPath, ""); err == nil && other.Server != config.Server && p.daemon == nil {
			cmd.PrintErrln("Warning: it dials a load balancer, which is closed until `joust up`. Add --direct to go around that.")
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
		return err
	})
}

func newClusterRetryCommand() *cobra.Command {
	return withProject(&cobra.Command{
		Use:     "retry [NAME]",
		Short:   "Have the daemon try a stalled cluster again",
		Long:    `Triggers the cluster's resource and returns; "joust wait --live" waits for the outcome.`,
		Example: "  joust cluster retry dev",
		Args:    cobra.MaximumNArgs(1),
	}, func(cmd *cobra.Command, p *clusterProject, args []string) error {
		if p.daemon == nil {
			return &usererr.Error{What: "no joust is running for " + p.tiltfile, Next: "Start one with `joust up`, which also tries again."}
		}
		state, err := p.backend().State(cmd.Context())
		if err != nil {
			return err
		}
		var names []string
		for _, r := range state.Resources {
			if r.Type == joustv1.ResourceCluster {
				names = append(names, r.Name)
			}
		}
		name, err := p.choose(cmd.Context(), args, names)
		if err == nil {
			err = p.backend().Trigger(cmd.Context(), name)
		}
		if err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Trying %s again. To follow it: joust logs -f %[1]s\n", name)
		}
		return err
	})
}
