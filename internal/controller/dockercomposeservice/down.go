package dockercomposeservice

import (
	"context"
	"errors"
	"io"

	"github.com/joust-dev/joust/internal/driver/compose"
	"github.com/joust-dev/joust/internal/driver/process"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Down removes, whole, each project to which one of these services belongs.
func Down(ctx context.Context, runner *process.Runner, services []*tiltv1.DockerComposeService, volumes bool, log io.Writer) error {
	var failures []error
	done := map[string]bool{}
	for _, service := range services {
		if project := compose.Project(service.Spec.Project); !done[project.Name] {
			done[project.Name] = true
			failures = append(failures, compose.New(runner).Down(ctx, compose.Call{Project: project, Log: log}, volumes))
		}
	}
	return errors.Join(failures...)
}
