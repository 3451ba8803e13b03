package daemon

import (
	"github.com/joust-dev/joust/internal/controller/extension"
	"github.com/joust-dev/joust/internal/controller/extensionrepo"
	"github.com/joust-dev/joust/internal/controller/tiltfile"
	"github.com/joust-dev/joust/internal/extrepo"
)

// wireTiltfiles starts what evaluates Tiltfiles and fetches extensions.
func (d *Daemon) wireTiltfiles() {
	repos := extrepo.NewCache(d.Env.Runner)
	tiltfiles := tiltfile.New(d.Env, repos)
	d.steppers["Tiltfile"] = tiltfiles
	d.run(tiltfiles.Run)
	d.run(extensionrepo.New(d.Env, repos).Run)
	d.run(extension.New(d.Env).Run)
}
