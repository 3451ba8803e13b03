package inference

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/driver/proxy"
	"github.com/joust-dev/joust/internal/gateway"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/internal/usererr"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

// openPort is the gateway's port. The zero value is none.
type openPort struct {
	number int32
	stop   func()
}

func (p *openPort) close() {
	if p.stop != nil {
		p.stop()
	}
	*p = openPort{}
}

// syncPort keeps the gateway's port open for as long as anything serves a model, and returns its URL.
func (c *Controller) syncPort(r store.Reader) (url string, err error) {
	if c.ctx.Err() != nil || len(store.List[llmazv1.Service](c.env.Store))+len(store.List[llmazv1.Playground](c.env.Store)) == 0 {
		c.port.close()
		return "", nil
	}
	number := int32(llmazv1.DefaultGatewayPort)
	if settings := store.Get[joustv1.Settings](r, joustv1.SettingsName); settings != nil {
		number = cmp.Or(settings.Spec.GatewayPort, number)
	}
	if c.port.number != number {
		c.port.close()
		stop, err := c.Gateway.Listen(number)
		if err != nil {
			return "", &usererr.Error{
				What: fmt.Sprintf("the gateway cannot have port %d", number), Cause: err,
				Next: "Stop the program that has it, or choose another with inference_gateway(port=...).",
			}
		}
		c.port = openPort{number, stop}
	}
	return gateway.URL(number), nil
}

// targets lists the Services, and the Playgrounds that have none.
func (c *Controller) targets() (targets []gateway.Target) {
	objects := c.env.Store
	for _, service := range store.List[llmazv1.Service](objects) {
		targets = append(targets, c.target(service))
	}
	for _, playground := range store.List[llmazv1.Playground](objects) {
		if service := store.Get[llmazv1.Service](objects, apis.Key(playground)); service == nil || !metav1.IsControlledBy(service, playground) {
			targets = append(targets, c.target(playground))
		}
	}
	return targets
}

func (c *Controller) target(s llmazv1.Server) gateway.Target {
	status := s.Serving()
	t := gateway.Target{
		Model: s.Claims().Named(llmazv1.RoleMain), Aliases: []string{s.GetName(), apis.Key(s)},
		ServedName: status.ServedName, Created: s.GetCreationTimestamp().Time,
	}
	if model := store.Get[llmazv1.OpenModel](c.env.Store, t.Model); model != nil {
		t.OwnedBy, t.Created = model.Spec.OwnedBy, cmp.Or(model.Spec.CreatedAt, model.CreationTimestamp).Time
	}
	reason, message := status.Progress()
	t.NotReady = message
	w := store.Get[joustv1.Workload](c.env.Store, status.Workload)
	if w == nil {
		return t
	}
	// Replicas that are ready go on serving through a block. Otherwise only a start is worth waiting for.
	ready := w.Status.Ready()
	failing := ready != nil && ready.Status != metav1.ConditionTrue && ready.Reason != joustv1.ReasonStarting
	if t.Awake = w.Status.ReadyReplicas > 0; t.Awake || !failing && reason != llmazv1.ReasonBlocked {
		if replicas, ports := c.proxyOf(w.Name), w.Spec.Ports(); replicas != nil && len(ports) > 0 {
			t.Transport = replicas.Transport(proxy.Route{Port: int(ports[0].Number)})
		}
	}
	return t
}
