package isolate

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// move returns the checkout's port for a declared one. Zero, which is any port, stays.
func (r *rewrite) move(declared int) (own int, err error) {
	if own = r.moved[declared]; own != 0 || declared == 0 {
		return own, nil
	}
	if own, err = r.Port(declared); err == nil {
		r.moved[declared] = own
	}
	return own, err
}

// listeners moves the ports of forwards, workloads, and servers that take theirs from $PORT.
func (r *rewrite) listeners() error {
	var ports []*int32
	forwards := func(template *tiltv1.PortForwardTemplateSpec) *tiltv1.PortForwardTemplateSpec {
		if template = apis.Clone(template); template != nil {
			for i := range template.Forwards {
				forward := &template.Forwards[i]
				if forward.ContainerPort == 0 && forward.Service != "" {
					forward.ContainerPort = forward.LocalPort
				} else if forward.ContainerPort == 0 {
					forward.DeclaredPort = forward.LocalPort
				}
				ports = append(ports, &forward.LocalPort)
			}
		}
		return template
	}
	for _, apply := range objectsOf[tiltv1.KubernetesApply](r) {
		apply.Spec.PortForwardTemplateSpec = forwards(apply.Spec.PortForwardTemplateSpec)
	}
	for _, discovery := range objectsOf[tiltv1.KubernetesDiscovery](r) {
		discovery.Spec.PortForwardTemplateSpec = forwards(discovery.Spec.PortForwardTemplateSpec)
	}
	for _, workload := range objectsOf[joustv1.Workload](r) {
		ports = append(ports, &workload.Spec.EndpointPort)
		for i := range workload.Spec.LoadBalancer.Direct.Ports {
			ports = append(ports, &workload.Spec.LoadBalancer.Direct.Ports[i].ExternalPort)
		}
	}
	if r.GatewayPort != nil {
		ports = append(ports, r.GatewayPort)
	}
	for _, server := range r.servers() {
		if port := portFromEnv(server.Spec.Serve); port != 0 {
			ports = append(ports, &port) // references changes the variable
		}
	}
	for _, port := range ports {
		own, err := r.move(int(*port))
		if err != nil {
			return err
		}
		*port = int32(own)
	}
	return nil
}

// portFromEnv is a server's $PORT, or 0 if it has none or its command spells the number out too.
func portFromEnv(serve *tiltv1.CmdSpec) int32 {
	for _, pair := range serve.Env {
		value, isPort := strings.CutPrefix(pair, "PORT=")
		port, err := strconv.ParseUint(value, 10, 16)
		if isPort && err == nil && !strings.Contains(strings.Join(serve.Args, " "), value) {
			return int32(port)
		}
	}
	return 0
}

// references points links, probes and local commands at the ports that have moved.
func (r *rewrite) references() {
	mention := regexp.MustCompile(`(\blocalhost:|\b127\.0\.0\.1:|\[::1\]:|^(?:\w+_)?PORT=)(\d+)\b`)
	follow := func(text string) string {
		return mention.ReplaceAllStringFunc(text, func(match string) string {
			parts := mention.FindStringSubmatch(match)
			if declared, _ := strconv.Atoi(parts[2]); r.moved[declared] != 0 {
				return parts[1] + strconv.Itoa(r.moved[declared])
			}
			return match
		})
	}
	for _, cmd := range objectsOf[tiltv1.Cmd](r) {
		r.command(cmd.Name, &cmd.Spec, follow)
	}
	for _, workload := range objectsOf[joustv1.Workload](r) {
		if workload.Spec.ResolvedBackend() == joustv1.BackendProcess { // a pod's localhost is its own
			followInContainers(&workload.Spec, follow)
		}
	}
	for _, resource := range objectsOf[joustv1.Resource](r) {
		spec := &resource.Spec
		r.command(resource.Name, spec.Serve, follow)
		r.command(resource.Name, spec.Teardown, follow)
		spec.Links = slices.Clone(spec.Links)
		for i := range spec.Links {
			spec.Links[i].URL = follow(spec.Links[i].URL)
		}
	}
}

func followInContainers(spec *joustv1.WorkloadSpec, follow func(string) string) {
	spec.Containers = apis.Clone(spec.Containers)
	for _, c := range spec.Containers {
		for i := range c.Env {
			c.Env[i].Value = follow(c.Env[i].Value)
		}
		for _, words := range [][]string{c.Args, c.Local.Command} {
			for i := range words {
				words[i] = follow(words[i])
			}
		}
	}
}

func (r *rewrite) command(name string, spec *tiltv1.CmdSpec, follow func(string) string) {
	if spec == nil {
		return
	}
	*spec = apis.Clone(*spec) // one Starlark value may have gone into several specs
	texts := [][]string{spec.Args, spec.Env}
	if probe := spec.ReadinessProbe; probe != nil {
		switch {
		case probe.Exec != nil:
			texts = append(texts, probe.Exec.Command)
		case probe.HTTPGet != nil:
			r.probedPort(name, probe.HTTPGet.Host, &probe.HTTPGet.Port)
		case probe.TCPSocket != nil:
			r.probedPort(name, probe.TCPSocket.Host, &probe.TCPSocket.Port)
		}
	}
	for _, list := range texts {
		for i := range list {
			list[i] = follow(list[i])
		}
	}
}

func (r *rewrite) probedPort(name, host string, port *int32) {
	if !slices.Contains([]string{"", "localhost", "127.0.0.1", "::1"}, host) {
		return
	}
	if own := r.moved[int(*port)]; own != 0 {
		*port = int32(own)
		return
	}
	r.Warnf("%s keeps the port %d, which all checkouts share. To give it its own, set serve_env={'PORT': '%[2]d'} and use $PORT in the command.", name, *port)
}
