package inference

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

// takeContainer moves out of c all that a Workload's container has a field for.
func takeContainer(c *corev1.Container, serves bool) joustv1.WorkloadContainer {
	out := joustv1.WorkloadContainer{
		Name: c.Name, Image: c.Image, Args: c.Args, WorkingDir: c.WorkingDir,
		StartupProbe: convertProbe(c, c.StartupProbe), ReadinessProbe: convertProbe(c, c.ReadinessProbe), LivenessProbe: convertProbe(c, c.LivenessProbe),
	}
	if len(c.Command) > 0 {
		out.Command, out.Args = c.Command[0], slices.Concat(c.Command[1:], c.Args)
	}
	c.Image, c.Command, c.Args, c.WorkingDir = "", nil, nil, ""
	c.StartupProbe, c.ReadinessProbe, c.LivenessProbe = nil, nil, nil
	if serves {
		out.Ports, c.Ports = []joustv1.WorkloadPort{{Number: c.Ports[0].ContainerPort}}, c.Ports[1:]
	}
	c.Env = slices.DeleteFunc(c.Env, func(v corev1.EnvVar) bool {
		if v.ValueFrom == nil {
			out.Env = append(out.Env, joustv1.WorkloadEnvVar{Name: v.Name, Value: v.Value})
		}
		return v.ValueFrom == nil
	})
	out.CPU, out.MinCPU = takeAmounts(&c.Resources, corev1.ResourceCPU)
	out.Memory, out.MinMemory = takeAmounts(&c.Resources, corev1.ResourceMemory)
	if hooks := c.Lifecycle; hooks != nil {
		out.Lifecycle = joustv1.Lifecycle{PostStart: takeHook(&hooks.PostStart), PreStop: takeHook(&hooks.PreStop)}
		if *hooks == (corev1.Lifecycle{}) {
			c.Lifecycle = nil
		}
	}
	return out
}

func takeAmounts(r *corev1.ResourceRequirements, name corev1.ResourceName) (limit, request *resource.Quantity) {
	if amount, ok := r.Limits[name]; ok {
		limit, request = &amount, &amount // as in Kubernetes, a request defaults to the limit
	}
	if amount, ok := r.Requests[name]; ok {
		request = &amount
	}
	delete(r.Limits, name)
	delete(r.Requests, name)
	return limit, request
}

func takeHook(hook **corev1.LifecycleHandler) *joustv1.LifecycleHook {
	if *hook == nil || (*hook).Exec == nil {
		return nil
	}
	defer func() { *hook = nil }()
	return &joustv1.LifecycleHook{Exec: joustv1.WorkloadExec{Command: (*hook).Exec.Command}}
}

func convertProbe(c *corev1.Container, p *corev1.Probe) *joustv1.WorkloadProbe {
	if p == nil {
		return nil
	}
	number := func(port intstr.IntOrString) int32 {
		if port.Type == intstr.Int {
			return port.IntVal
		}
		if i := slices.IndexFunc(c.Ports, func(known corev1.ContainerPort) bool { return known.Name == port.StrVal }); i >= 0 {
			return c.Ports[i].ContainerPort
		}
		return 0 // the first
	}
	out := &joustv1.WorkloadProbe{
		InitialDelaySeconds: &p.InitialDelaySeconds, PeriodSeconds: p.PeriodSeconds, TimeoutSeconds: p.TimeoutSeconds,
		SuccessThreshold: p.SuccessThreshold, FailureThreshold: p.FailureThreshold,
	}
	switch {
	case p.Exec != nil:
		out.Exec = &joustv1.WorkloadExec{Command: p.Exec.Command}
	case p.GRPC != nil:
		out.GRPC = &joustv1.PortCheck{Port: p.GRPC.Port}
	case p.TCPSocket != nil:
		out.TCPSocket = &joustv1.PortCheck{Port: number(p.TCPSocket.Port)}
	case p.HTTPGet != nil:
		out.HTTPGet = &joustv1.HTTPCheck{Path: p.HTTPGet.Path, Port: number(p.HTTPGet.Port), Scheme: string(p.HTTPGet.Scheme)}
		for _, header := range p.HTTPGet.HTTPHeaders {
			out.HTTPGet.HTTPHeaders = append(out.HTTPGet.HTTPHeaders, joustv1.WorkloadEnvVar(header))
		}
	}
	return out
}
