package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/localcluster"
	"github.com/joust-dev/joust/internal/report"
	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/tiltfile"
	"github.com/joust-dev/joust/internal/usererr"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// clusterPlan is what `cluster plan` prints of one cluster.
type clusterPlan struct {
	Name string `json:"name"`
	// Refused means that none of Tasks would run.
	Refused bool                      `json:"refused"`
	Tasks   []joustv1.ClusterTaskSpec `json:"tasks"`
	Notices []joustv1.ClusterNotice   `json:"notices"`
}

func newClusterPlanCommand() *cobra.Command {
	var load loadFlags
	var output string
	cmd := &cobra.Command{
		Use:   "plan [NAME...] [-- TILTFILE-ARGS]",
		Short: "Show what `up` would do to each cluster, and do none of it",
		Long: `Needs no daemon, but does run the Tiltfile's local() commands, whose output goes to standard error.
It exits with 1 if a cluster is refused, after printing every plan.`,
		Example: "  joust cluster plan\n  joust cluster plan -o json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if output != "" && output != "json" {
				return fmt.Errorf("the output format %q is unknown: give json, or none for text", output)
			}
			options, err := load.options("cluster plan", args)
			if err != nil {
				return err
			}
			var plans []clusterPlan
			out := cmd.OutOrStdout()
			cmd.SetOut(cmd.ErrOrStderr())
			err = withoutDaemon(cmd, options, func(ctx context.Context, env *controller.Env) (err error) {
				plans, err = planClusters(ctx, env)
				return err
			})
			if cmd.SetOut(out); err == nil {
				err = printAnswer(cmd, output == "json", plans, func() string { return plansText(plans) })
			}
			if err == nil && slices.ContainsFunc(plans, func(p clusterPlan) bool { return p.Refused }) {
				return &exitError{code: 1}
			}
			return err
		},
	}
	load.register(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "", "json, for a list with the name, tasks and notices of each cluster")
	return cmd
}

func planClusters(ctx context.Context, env *controller.Env) ([]clusterPlan, error) {
	scratch, err := os.MkdirTemp("", "joust-plan-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	log := env.Log()
	defer log.Flush()
	options := tiltfile.OptionsOf(env, log)
	options.KubeconfigDir = scratch
	result, err := tiltfile.Evaluate(ctx, options)
	if err != nil {
		return nil, &usererr.Error{What: env.Logs.Scrub(err.Error())}
	}
	plans := []clusterPlan{}
	for _, c := range result.LocalClusters.Clusters {
		if !result.Enabled[c.Name] {
			continue
		}
		forecast, err := localcluster.Preview(ctx, env.StateDir, result.LocalClusters, c.Name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.Name, err)
		}
		plans = append(plans, clusterPlan{
			Name: c.Name, Tasks: append([]joustv1.ClusterTaskSpec{}, forecast.Tasks...), Notices: append([]joustv1.ClusterNotice{}, forecast.Notices...),
			Refused: slices.ContainsFunc(forecast.Notices, func(n joustv1.ClusterNotice) bool { return n.Type == joustv1.NoticeRefusal }),
		})
	}
	made, err := localcluster.List(ctx, env.StateDir)
	for _, c := range made {
		if len(result.LocalClusters.Of(c.Name).Clusters) == 0 {
			log.Infof("The Tiltfile no longer declares the cluster %s, which stays as it is. To delete it: joust cluster delete %[1]s", c.Name)
		}
	}
	return plans, err
}

func plansText(plans []clusterPlan) string {
	if len(plans) == 0 {
		return "The Tiltfile enables no cluster.\n"
	}
	var paragraphs []string
	for _, plan := range plans {
		paragraphs = append(paragraphs, plan.text())
	}
	return termtext.Block(strings.Join(paragraphs, "\n"), false)
}

func (p clusterPlan) text() string {
	var text strings.Builder
	switch {
	case p.Refused:
		fmt.Fprintf(&text, "%s: refused, so nothing would change\n", p.Name)
	case len(p.Tasks) == 0:
		fmt.Fprintf(&text, "%s: nothing to do\n", p.Name)
	case len(p.Tasks) == 1:
		fmt.Fprintf(&text, "%s: 1 task\n", p.Name)
	default:
		fmt.Fprintf(&text, "%s: %d tasks\n", p.Name, len(p.Tasks))
	}
	for i, task := range p.Tasks {
		fmt.Fprintf(&text, "  %d. %s: %s\n", i+1, task.Type, task.Description)
		var rows [][]string
		if len(task.Nodes) > 0 {
			rows = append(rows, []string{"nodes", strings.Join(task.Nodes, ", ")})
		}
		for _, stage := range task.Stages {
			rows = append(rows, []string{stage.Name, strings.Join(stage.Steps, "; ")})
		}
		text.WriteString(indentedTable("     ", rows))
	}
	// Refusals come last, where a long list of warnings cannot hide them.
	for _, typ := range []string{joustv1.NoticeWarning, joustv1.NoticeRefusal} {
		for _, notice := range p.Notices {
			if notice.Type == typ {
				fmt.Fprintf(&text, "  %s %s\n", typ, notice)
			}
		}
	}
	return text.String()
}

func indentedTable(indent string, rows [][]string) (text string) {
	if len(rows) > 0 {
		for line := range strings.Lines(report.Table(rows)) {
			text += indent + line
		}
	}
	return text
}
