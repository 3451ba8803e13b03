package v1alpha1

import (
	"math"
	"path"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (c *checker) containers(list *field.Path, s *WorkloadSpec) {
	c.require(len(s.Containers) > 0, list, "a workload has at least one container")
	if n := len(s.Ports()); s.Type == WorkloadServerless && n != 1 {
		c.add(field.Invalid(list.Index(0).Child("ports"), n, "a serverless workload has exactly one port"))
	}
	names, ports := map[string]bool{}, map[int32]bool{}
	for i := range s.Containers {
		container, at := &s.Containers[i], list.Index(i)
		c.label(at.Child("name"), container.Name)
		unique(c, at.Child("name"), names, container.Name)
		c.require(container.Image != "" || s.ResolvedBackend() != BackendKubernetes, at.Child("image"), "a container in Kubernetes needs an image")
		if dir := container.WorkingDir; dir != "" && !path.IsAbs(dir) && !filepath.IsAbs(dir) {
			c.add(field.Invalid(at.Child("workingDir"), dir, "must be an absolute path"))
		}
		c.forbid(container.Port != 0 && len(container.Ports) > 0, at.Child("port"), "give either port or ports")
		for j, port := range container.AllPorts() {
			portAt := at.Child("ports").Index(j)
			within(c, portAt.Child("number"), &port.Number, 1, 65535)
			unique(c, portAt.Child("number"), ports, port.Number)
			oneOf(c, portAt.Child("protocol"), port.Protocol, ProtocolHTTP, ProtocolHTTP2, ProtocolGRPC, ProtocolTCP)
		}
		c.env(at.Child("env"), container.Env)
		c.amounts(at, "cpu", "minCpu", container.CPU, container.MinCPU)
		c.amounts(at, "memory", "minMemory", container.Memory, container.MinMemory)
		c.gpu(at.Child("gpu"), container.GPU)
		hasPort := len(s.Ports()) > 0
		c.probe(at.Child("readinessProbe"), container.ReadinessProbe, hasPort, 20)
		c.probe(at.Child("livenessProbe"), container.LivenessProbe, hasPort, 20)
		c.probe(at.Child("startupProbe"), container.StartupProbe, hasPort, math.MaxInt32)
		c.hook(at.Child("lifecycle", "postStart"), container.Lifecycle.PostStart)
		c.hook(at.Child("lifecycle", "preStop"), container.Lifecycle.PreStop)
		if m := container.Metrics; m != nil {
			within(c, at.Child("metrics", "port"), &m.Port, 1, 65535)
			c.patterns(at.Child("metrics", "dropMetrics"), m.DropMetrics)
		}
		c.volumes(at.Child("volumes"), container.Volumes)
	}
}

func (c *checker) env(at *field.Path, env []WorkloadEnvVar) {
	for i, v := range env {
		for _, problem := range validation.IsRelaxedEnvVarName(v.Name) {
			c.add(field.Invalid(at.Index(i).Child("name"), v.Name, problem))
		}
	}
}

func (c *checker) amounts(at *field.Path, limitName, leastName string, limit, least *resource.Quantity) {
	if limit != nil && limit.Sign() <= 0 {
		c.add(field.Invalid(at.Child(limitName), limit.String(), "must be above 0"))
	}
	if least != nil && (least.Sign() < 0 || limit != nil && least.Cmp(*limit) > 0) {
		c.add(field.Invalid(at.Child(leastName), least.String(), "must be from 0 to "+limitName))
	}
}

func (c *checker) gpu(at *field.Path, gpu GPU) {
	c.forbid(gpu.Nvidia != nil && gpu.Custom != nil, at.Child("custom"), "give either nvidia or custom")
	if gpu.Nvidia != nil {
		within(c, at.Child("nvidia", "quantity"), gpu.Nvidia.Quantity, 0, math.MaxInt32)
	}
	if gpu.Custom != nil {
		c.require(gpu.Custom.Resource != "", at.Child("custom", "resource"), "such as amd.com/gpu")
		within(c, at.Child("custom", "quantity"), gpu.Custom.Quantity, 0, math.MaxInt32)
	}
}

func (c *checker) probe(at *field.Path, p *WorkloadProbe, hasPort bool, maxFailures int32) {
	if p == nil {
		return
	}
	actions := 0
	port := func(action string, number int32) {
		actions++
		within(c, at.Child(action, "port"), &number, 0, 65535)
		c.require(number != 0 || hasPort, at.Child(action, "port"), "no container declares a port")
	}
	if p.Exec != nil {
		actions++
		c.require(len(p.Exec.Command) > 0, at.Child("exec", "command"), "")
	}
	if p.TCPSocket != nil {
		port("tcpSocket", p.TCPSocket.Port)
	}
	if p.GRPC != nil {
		port("grpc", p.GRPC.Port)
	}
	if get := p.HTTPGet; get != nil {
		port("httpGet", get.Port)
		oneOf(c, at.Child("httpGet", "scheme"), get.Scheme, "HTTP", "HTTPS")
		for i, header := range get.HTTPHeaders {
			c.headerName(at.Child("httpGet", "httpHeaders").Index(i).Child("name"), header.Name)
			c.headerValue(at.Child("httpGet", "httpHeaders").Index(i).Child("value"), header.Value)
		}
	}
	if actions != 1 {
		c.add(field.Invalid(at, field.OmitValueType{}, "must have exactly one of exec, tcpSocket, grpc and httpGet"))
	}
	within(c, at.Child("initialDelaySeconds"), p.InitialDelaySeconds, 0, 600)
	within(c, at.Child("periodSeconds"), &p.PeriodSeconds, 1, 600)
	within(c, at.Child("timeoutSeconds"), &p.TimeoutSeconds, 1, 600)
	within(c, at.Child("successThreshold"), &p.SuccessThreshold, 1, 20)
	within(c, at.Child("failureThreshold"), &p.FailureThreshold, 1, maxFailures)
}

func (c *checker) hook(at *field.Path, hook *LifecycleHook) {
	c.require(hook == nil || len(hook.Exec.Command) > 0, at.Child("exec", "command"), "")
}

func (c *checker) volumes(list *field.Path, volumes []WorkloadVolume) {
	for i, v := range volumes {
		at := list.Index(i)
		switch kind, name := v.Source(); kind {
		case VolumeInvalid:
			c.add(field.Invalid(at.Child("uri"), v.URI,
				"must be a name after cpln://volumeset/, cpln://secret/, scratch://, k8s://secret/, host://, s3://, gs://, azureblob:// or azurefs://"))
		case VolumeFromSet, VolumeScratch:
			c.label(at.Child("uri"), name)
		}
		oneOf(c, at.Child("recoveryPolicy"), v.RecoveryPolicy, RecoveryRetain, RecoveryRecycle)
		mine := path.Clean(v.Path) + "/"
		if !path.IsAbs(v.Path) || mine == "//" {
			c.add(field.Invalid(at.Child("path"), v.Path, "must be an absolute path below /"))
			continue
		}
		for _, other := range volumes[:i] {
			if theirs := path.Clean(other.Path) + "/"; strings.HasPrefix(mine, theirs) || strings.HasPrefix(theirs, mine) {
				c.add(field.Invalid(at.Child("path"), v.Path, "must not overlap the volume at "+other.Path))
			}
		}
	}
}
