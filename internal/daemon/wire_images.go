package daemon

import (
	"github.com/joust-dev/joust/internal/controller/cmdimage"
	"github.com/joust-dev/joust/internal/controller/dockercomposelogstream"
	"github.com/joust-dev/joust/internal/controller/dockercomposeservice"
	"github.com/joust-dev/joust/internal/controller/dockerimage"
	"github.com/joust-dev/joust/internal/controller/prune"
	"github.com/joust-dev/joust/internal/imagebuild"
)

// wireImages starts what uses the Docker engine: builds, Compose and pruning.
func (d *Daemon) wireImages() {
	builder := imagebuild.New(d.Env, d.docker)
	dockerImages, cmdImages := dockerimage.New(d.Env, builder), cmdimage.New(d.Env, builder)
	services := dockercomposeservice.New(d.Env, d.docker)
	d.steppers["DockerImage"], d.steppers["CmdImage"], d.steppers["DockerComposeService"] = dockerImages, cmdImages, services
	d.run(dockerImages.Run)
	d.run(cmdImages.Run)
	d.run(services.Run)
	d.run(dockercomposelogstream.New(d.Env, d.docker).Run)
	if d.Env.Watches() {
		d.run(prune.New(d.Env, d.docker).Run)
	}
}
