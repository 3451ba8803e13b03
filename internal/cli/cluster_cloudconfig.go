package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/joust-dev/joust/internal/usererr"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

func newClusterCloudConfigCommand() *cobra.Command {
	return withProject(&cobra.Command{
		Use:   "cloud-config [NAME]",
		Short: "Print the path of the file that connects cluster-autoscaler to a cluster",
		Long: `Pass it to cluster-autoscaler --cloud-provider=externalgrpc as --cloud-config. The cluster needs autoscaler='external',
and the daemon must be running. The path, the port and the certificates stay the same across restarts.`,
		Example: "  joust cluster cloud-config dev",
		Args:    cobra.MaximumNArgs(1),
	}, func(cmd *cobra.Command, p *clusterProject, args []string) error {
		if p.daemon == nil {
			return &usererr.Error{What: "no joust is running for " + p.tiltfile, Next: "Start one with `joust up`: it is the daemon that answers cluster-autoscaler."}
		}
		declared, err := listFrom[joustv1.LocalCluster](cmd.Context(), p)
		if err != nil {
			return err
		}
		var names []string
		for _, c := range declared {
			names = append(names, c.Name)
		}
		name, err := p.choose(cmd.Context(), args, names)
		if err != nil {
			return err
		}
		path, err := cloudConfigOf(&declared[slices.Index(names, name)])
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), path)
		}
		return err
	})
}

func cloudConfigOf(c *joustv1.LocalCluster) (string, error) {
	switch scaling := c.Status.Autoscaling; {
	case c.Spec.Autoscaler != joustv1.AutoscalerExternal:
		return "", &usererr.Error{What: fmt.Sprintf("the cluster %s has autoscaler='%s'", c.Name, c.Spec.Autoscaler), Next: "Give cluster() autoscaler='external'."}
	case scaling != nil && scaling.Error != "":
		return "", &usererr.Error{What: scaling.Error}
	case scaling == nil || scaling.CloudConfig == "":
		return "", &usererr.Error{What: "the cluster " + c.Name + " is not up yet", Next: "`joust wait --live " + c.Name + "` waits for it."}
	default:
		return scaling.CloudConfig, nil
	}
}
