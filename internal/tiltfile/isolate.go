package tiltfile

import (
	"context"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/joust-dev/joust/internal/driver/compose"
	"github.com/joust-dev/joust/internal/isolate"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Isolation identifies a checkout that runs beside others of the same project.
type Isolation struct {
	// Tiltfile is the main one, and StateDir is where its ports are remembered.
	Tiltfile, StateDir string
}

func (o *Options) checkout(ctx context.Context) isolate.Checkout {
	return isolate.Checkout{
		Suffix: isolate.Suffix(o.Isolation.Tiltfile), Namespace: o.KubeNamespace, Removing: o.Subcommand == "down", Warnf: o.Log.Warnf,
		Port: func(declared int) (int, error) { return isolate.AssignPort(o.Isolation.StateDir, declared) },
		LoadCompose: func(project tiltv1.DockerComposeProject) (*types.Project, error) {
			return compose.Loader{Environ: o.Runner.CommandEnv(nil), Read: o.Files.Read}.Load(ctx, compose.Project(project))
		},
	}
}
