package daemon

import (
	"github.com/joust-dev/joust/internal/controller/cluster"
	"github.com/joust-dev/joust/internal/controller/kubernetesapply"
	"github.com/joust-dev/joust/internal/controller/kubernetesdiscovery"
	"github.com/joust-dev/joust/internal/controller/liveupdate"
	"github.com/joust-dev/joust/internal/controller/localcluster"
	"github.com/joust-dev/joust/internal/controller/podlogstream"
	"github.com/joust-dev/joust/internal/controller/portforward"
)

// wireKube starts the controllers that talk to clusters. Nothing connects until an object asks.
func (d *Daemon) wireKube() {
	d.run(cluster.New(d.Env, &d.clusters, d.docker).Run)
	locals := localcluster.New(d.Env)
	d.steppers["LocalCluster"] = locals
	d.run(locals.Run)
	applies := kubernetesapply.New(d.Env, &d.clusters)
	d.steppers["KubernetesApply"] = applies
	d.run(applies.Run)
	d.run(kubernetesdiscovery.New(d.Env, &d.clusters).Run)
	d.run(podlogstream.New(d.Env, &d.clusters).Run)
	d.run(portforward.New(d.Env, &d.clusters).Run)
	syncs := liveupdate.New(d.Env, &d.clusters, d.docker)
	d.steppers["LiveUpdate"] = syncs
	d.run(syncs.Run)
}
