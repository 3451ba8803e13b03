package daemon

import (
	"net"
	"path/filepath"

	"github.com/joust-dev/joust/internal/controller/workload"
	"github.com/joust-dev/joust/internal/webui/auth"
	"github.com/joust-dev/joust/internal/xdg"
)

// wireWorkloads starts the controller of Workloads, which runs through the Steppers of other kinds.
func (d *Daemon) wireWorkloads() (err error) {
	d.workloads = workload.New(d.Env, workload.Kubernetes{
		Clusters: &d.clusters, Docker: d.docker, Applies: d.steppers["KubernetesApply"], Images: d.steppers["DockerImage"],
	})
	d.workloads.Gateway = d.gateway.ServeConn
	if d.workloads.Exposure, err = d.endpointExposure(); err != nil {
		return err
	}
	d.steppers["Workload"] = d.workloads
	d.run(d.workloads.Run)
	return nil
}

// endpointExposure uses a token of its own, so that whoever may try a service cannot also run commands.
func (d *Daemon) endpointExposure() (workload.Exposure, error) {
	exposure := workload.Exposure{OffLoopback: !d.web.Addr().(*net.TCPAddr).IP.IsLoopback()}
	if !exposure.OffLoopback || xdg.Setting("OPEN_ENDPOINTS") == "1" {
		return exposure, nil
	}
	path, err := auth.TokenPath()
	if err == nil {
		exposure.TokenFile = filepath.Join(filepath.Dir(path), "endpoint-token")
		exposure.Token, err = auth.EnsureToken(exposure.TokenFile)
	}
	return exposure, err
}
