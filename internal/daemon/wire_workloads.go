package daemon

import "github.com/joust-dev/joust/internal/controller/workload"

// wireWorkloads starts the controller of Workloads, which runs through the Steppers of other kinds.
func (d *Daemon) wireWorkloads() {
	d.workloads = workload.New(d.Env, workload.Kubernetes{
		Clusters: &d.clusters, Docker: d.docker, Applies: d.steppers["KubernetesApply"], Images: d.steppers["DockerImage"],
	})
	d.workloads.Gateway = d.gateway.ServeConn
	d.steppers["Workload"] = d.workloads
	d.run(d.workloads.Run)
}
