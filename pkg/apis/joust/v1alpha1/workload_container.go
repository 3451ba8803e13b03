package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// WorkloadContainer is one program of a replica.
type WorkloadContainer struct {
	// Name is a DNS label, unique in the workload.
	Name string `json:"name,omitempty"`
	// Image is what a pod runs. //image/N:T stands for the build named N.
	Image string `json:"image,omitempty"`
	// Command is the entry point: one program, with no arguments.
	Command string `json:"command,omitempty"`
	// Args are its arguments, in which $(VAR) expands.
	Args []string `json:"args,omitempty"`
	// WorkingDir is an absolute path. A process uses it only if it exists.
	WorkingDir string `json:"workingDir,omitempty"`
	// Env adds variables.
	Env []WorkloadEnvVar `json:"env,omitempty"`
	// InheritEnv puts the GVC's variables beneath Env.
	InheritEnv bool `json:"inheritEnv,omitempty"`
	// Ports are what it listens on. The workload's first is its endpoint.
	Ports []WorkloadPort `json:"ports,omitempty"`
	// Port is the older way to declare one HTTP port.
	Port int32 `json:"port,omitempty"`
	// CPU is a pod's limit, and 100% for autoscaling.
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// Memory is a pod's limit, and 100% for autoscaling.
	Memory *resource.Quantity `json:"memory,omitempty"`
	// MinCPU is a pod's request.
	MinCPU *resource.Quantity `json:"minCpu,omitempty"`
	// MinMemory is a pod's request.
	MinMemory *resource.Quantity `json:"minMemory,omitempty"`
	// GPU reserves accelerators for a pod.
	GPU GPU `json:"gpu,omitzero"`
	// ReadinessProbe gates traffic. Without it, ready means that the first port accepts.
	ReadinessProbe *WorkloadProbe `json:"readinessProbe,omitempty"`
	// LivenessProbe restarts the container when it fails.
	LivenessProbe *WorkloadProbe `json:"livenessProbe,omitempty"`
	// Lifecycle holds commands to run after the start and before SIGTERM.
	Lifecycle Lifecycle `json:"lifecycle,omitzero"`
	// Metrics is scraped for the daemon's /workloads/NAME/metrics.
	Metrics *MetricsEndpoint `json:"metrics,omitempty"`
	// Volumes put storage or secrets at paths.
	Volumes []WorkloadVolume `json:"volumes,omitempty"`

	// The remaining fields are joust's own.

	// StartupProbe holds the other probes back until it passes.
	StartupProbe *WorkloadProbe `json:"startupProbe,omitempty"`
	// Local says how the container runs as a process.
	Local LocalProcess `json:"local,omitzero"`
	// ImageMap names the ImageMap whose latest build stands in for Image.
	ImageMap string `json:"imageMap,omitempty"`
}

// AllPorts returns the container's ports, in whichever form they were declared.
func (c *WorkloadContainer) AllPorts() []WorkloadPort {
	if c.Port != 0 && len(c.Ports) == 0 {
		return []WorkloadPort{{Number: c.Port, Protocol: ProtocolHTTP}}
	}
	return c.Ports
}

// Ports returns the ports of all containers. The first is the endpoint's.
func (s *WorkloadSpec) Ports() []WorkloadPort {
	var ports []WorkloadPort
	for i := range s.Containers {
		ports = append(ports, s.Containers[i].AllPorts()...)
	}
	return ports
}

// LocalProcess says how a container runs as a process.
type LocalProcess struct {
	// Command replaces the container's command and args.
	Command []string `json:"command,omitempty"`
	// Dir is the folder to run in.
	Dir string `json:"dir,omitempty"`
	// FixedPorts is for a program that ignores PORT. There is then one replica,
	// which stops before its successor starts.
	FixedPorts bool `json:"fixedPorts,omitempty"`
}

// WorkloadEnvVar is a variable. Its value may be cpln://secret/NAME[.KEY].
type WorkloadEnvVar struct {
	// Name is the variable's or header's.
	Name string `json:"name"`
	// Value is its text.
	Value string `json:"value,omitempty"`
}

// Values of WorkloadPort.Protocol.
const (
	ProtocolHTTP  = "http"
	ProtocolHTTP2 = "http2"
	ProtocolGRPC  = "grpc"
	ProtocolTCP   = "tcp"
)

// WorkloadPort is a port and what is spoken on it.
type WorkloadPort struct {
	// Number is the declared port. A process gets a free one in its place, in $PORT_<number>.
	Number int32 `json:"number"`
	// Protocol is http (the default), http2, grpc or tcp. In outboundAllowPort it is http, https or tcp.
	Protocol string `json:"protocol,omitempty"`
}

// GPU asks for accelerators of one sort.
type GPU struct {
	// Nvidia asks for nvidia.com/gpu.
	Nvidia *NvidiaGPU `json:"nvidia,omitempty"`
	// Custom asks for any other extended resource.
	Custom *CustomGPU `json:"custom,omitempty"`
}

// NvidiaGPU asks for nvidia.com/gpu.
type NvidiaGPU struct {
	// Model only raises a warning.
	Model string `json:"model,omitempty"`
	// Quantity is 1 by default.
	Quantity *int32 `json:"quantity,omitempty"`
}

// CustomGPU asks for any extended resource.
type CustomGPU struct {
	// Resource names the extended resource.
	Resource string `json:"resource"`
	// RuntimeClass becomes the pod's runtimeClassName.
	RuntimeClass string `json:"runtimeClass,omitempty"`
	// Quantity is 1 by default.
	Quantity *int32 `json:"quantity,omitempty"`
}

// WorkloadProbe is a repeated check. It has exactly one of its four actions.
type WorkloadProbe struct {
	// Exec passes on exit code 0.
	Exec *WorkloadExec `json:"exec,omitempty"`
	// TCPSocket passes if the port accepts.
	TCPSocket *PortCheck `json:"tcpSocket,omitempty"`
	// GRPC passes if the gRPC health service says SERVING.
	GRPC *PortCheck `json:"grpc,omitempty"`
	// HTTPGet passes on a status from 200 to 399.
	HTTPGet *HTTPCheck `json:"httpGet,omitempty"`

	// InitialDelaySeconds is the wait before the first check.
	InitialDelaySeconds *int32 `json:"initialDelaySeconds,omitempty"`
	// PeriodSeconds is the time between checks. The default is 10.
	PeriodSeconds int32 `json:"periodSeconds,omitempty"`
	// TimeoutSeconds bounds one check. The default is 1.
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
	// SuccessThreshold is how many passes in a row count. The default is 1.
	SuccessThreshold int32 `json:"successThreshold,omitempty"`
	// FailureThreshold is how many failures in a row count. The default is 3.
	FailureThreshold int32 `json:"failureThreshold,omitempty"`
}

// WorkloadExec runs a command in a container's environment.
type WorkloadExec struct {
	// Command is a program and its arguments, run with no shell.
	Command []string `json:"command"`
}

// PortCheck names a port; 0 means the container's first.
type PortCheck struct {
	// Port is the container's first by default.
	Port int32 `json:"port,omitempty"`
}

// HTTPCheck passes on a status from 200 to 399.
type HTTPCheck struct {
	// Path is / by default.
	Path string `json:"path,omitempty"`
	// Port is the container's first by default.
	Port int32 `json:"port,omitempty"`
	// Scheme is HTTP or HTTPS. Certificates are not checked.
	Scheme string `json:"scheme,omitempty"`
	// HTTPHeaders are sent with each check.
	HTTPHeaders []WorkloadEnvVar `json:"httpHeaders,omitempty"`
}

// Lifecycle holds a container's hooks.
type Lifecycle struct {
	// PostStart delays readiness, and its failure restarts the container.
	PostStart *LifecycleHook `json:"postStart,omitempty"`
	// PreStop runs after the drain and before SIGTERM.
	PreStop *LifecycleHook `json:"preStop,omitempty"`
}

// LifecycleHook is a command to run.
type LifecycleHook struct {
	// Exec runs in the container's environment.
	Exec WorkloadExec `json:"exec"`
}

// MetricsEndpoint is where a container serves Prometheus metrics.
type MetricsEndpoint struct {
	// Port is the one to scrape.
	Port int32 `json:"port"`
	// Path is /metrics by default.
	Path string `json:"path,omitempty"`
	// DropMetrics are patterns for the names to leave out.
	DropMetrics []string `json:"dropMetrics,omitempty"`
}

// Values of WorkloadVolume.RecoveryPolicy.
const (
	RecoveryRetain  = "retain"
	RecoveryRecycle = "recycle"
)

// WorkloadVolume puts storage at a path.
type WorkloadVolume struct {
	// URI is cpln://volumeset/N, cpln://secret/N, scratch://N, k8s://secret/N or host://PATH.
	URI string `json:"uri"`
	// Path is absolute. For a process it is replaced by the real place, in arguments and variables.
	Path string `json:"path"`
	// RecoveryPolicy is retain (the default), or recycle to empty the volume for a new replica.
	RecoveryPolicy string `json:"recoveryPolicy,omitempty"`
}
