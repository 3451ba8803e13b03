package daemon

import (
	"github.com/joust-dev/joust/internal/controller/inference"
	"github.com/joust-dev/joust/internal/driver/proxy"
	"github.com/joust-dev/joust/pkg/apis"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

// wireModels starts the controller of the kinds that serve models. They run as Workloads, which may call the gateway.
func (d *Daemon) wireModels() {
	models := inference.New(d.Env, func(name string) *proxy.Service { return d.workloads.Service(name) })
	for _, kind := range []*apis.Kind{apis.KindFor[llmazv1.Playground](), apis.KindFor[llmazv1.Service]()} {
		d.steppers[kind.Name] = models.Stepper(kind)
	}
	d.gateway = models.Gateway
	d.run(models.Run)
}
