package portforward

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/joust-dev/joust/internal/driver/kube"
	"github.com/joust-dev/joust/internal/logs"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// holder keeps the local ports of a PortForward and of its successors.
type holder struct {
	ctx    context.Context
	cancel context.CancelFunc
	name   string // of the PortForward that it serves now
	ports  map[portKey]*port
	// routes has one entry for each Service, and "" for the pod.
	routes map[string]*route
}

// portKey identifies a listener across changes to the spec.
type portKey struct {
	host string
	port int32
	nth  int // among the forwards that leave the choice of port to the system
}

type route struct {
	*kube.Forwarder
	stop    context.CancelFunc
	awaited <-chan struct{} // the change of problem that someone already waits for
}

func newHolder(ctx context.Context) *holder {
	h := &holder{ports: map[portKey]*port{}, routes: map[string]*route{}}
	h.ctx, h.cancel = context.WithCancel(ctx)
	return h
}

func (h *holder) close() {
	for _, p := range h.ports {
		p.close()
	}
	h.cancel()
}

// update makes the listeners match forwards, and returns a status for each.
func (h *holder) update(forwards []tiltv1.Forward, pod kube.Target, log *logs.Span) []tiltv1.ForwardStatus {
	keys := make([]portKey, len(forwards))
	for i, f := range forwards {
		keys[i] = portKey{host: cmp.Or(f.Host, "localhost"), port: f.LocalPort}
		for slices.Contains(keys[:i], keys[i]) {
			keys[i].nth++
		}
	}
	maps.DeleteFunc(h.ports, func(key portKey, p *port) bool {
		dropped := !slices.Contains(keys, key)
		if dropped {
			p.close()
		}
		return dropped
	})
	maps.DeleteFunc(h.routes, func(service string, r *route) bool {
		dropped := !slices.ContainsFunc(forwards, func(f tiltv1.Forward) bool { return f.Service == service })
		if dropped {
			r.stop()
		}
		return dropped
	})
	// Ports learn their new numbers first, so that no held connection reaches the new pod on an old one.
	statuses := make([]tiltv1.ForwardStatus, len(forwards))
	for i, f := range forwards {
		if h.routes[f.Service] == nil {
			ctx, stop := context.WithCancel(h.ctx)
			h.routes[f.Service] = &route{Forwarder: kube.NewForwarder(ctx), stop: stop}
		}
		if h.ports[keys[i]] == nil {
			h.ports[keys[i]] = newPort(h.ctx, keys[i], log)
		}
		remote := f.ContainerPort
		if f.Service == "" {
			remote = cmp.Or(remote, f.LocalPort)
		}
		h.ports[keys[i]].aim(h.routes[f.Service].Forwarder, remote)
		statuses[i] = h.ports[keys[i]].listen()
		statuses[i].ContainerPort = remote
	}
	for service, r := range h.routes {
		if target := pod; target.Namespace != "" {
			if target.Service = service; service != "" {
				target.Pod = ""
			}
			r.Aim(target)
		}
	}
	return statuses
}

// problem says why a forward has nothing to connect to, and calls wake when that may have changed.
func (h *holder) problem(f tiltv1.Forward, wake func()) string {
	r := h.routes[f.Service]
	changed, problem := r.Problem()
	if changed != r.awaited {
		r.awaited = changed
		go func() { <-changed; wake() }()
	}
	if problem == nil {
		return ""
	}
	return problem.Error()
}
