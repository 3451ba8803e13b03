package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// WorkloadContainer is one program of a replica.
type WorkloadContainer struct {
	Name       string           `json:"name,omitempty"`
	Image      string           `json:"image,omitempty"`
	Command    string           `json:"command,omitempty"`
	Args       []string         `json:"args,omitempty"`
	WorkingDir string           `json:"workingDir,omitempty"`
	Env        []WorkloadEnvVar `json:"env,omitempty"`
	InheritEnv bool             `json:"inheritEnv,omitempty"`
	Ports      []WorkloadPort   `json:"ports,omitempty"`
	// Port is the older way to declare one HTTP port.
	Port           int32              `json:"port,omitempty"`
	CPU            *resource.Quantity `json:"cpu,omitempty"`
	Memory         *resource.Quantity `json:"memory,omitempty"`
	MinCPU         *resource.Quantity `json:"minCpu,omitempty"`
	MinMemory      *resource.Quantity `json:"minMemory,omitempty"`
	GPU            GPU                `json:"gpu,omitzero"`
	ReadinessProbe *WorkloadProbe     `json:"readinessProbe,omitempty"`
	LivenessProbe  *WorkloadProbe     `json:"livenessProbe,omitempty"`
	Lifecycle      Lifecycle          `json:"lifecycle,omitzero"`
	Metrics        *MetricsEndpoint   `json:"metrics,omitempty"`
	Volumes        []WorkloadVolume   `json:"volumes,omitempty"`

	// The remaining fields are joust's own.

	StartupProbe *WorkloadProbe `json:"startupProbe,omitempty"`
	Local        LocalProcess   `json:"local,omitzero"`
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
	Dir     string   `json:"dir,omitempty"`
	// FixedPorts is for a program that ignores PORT. There is then one replica,
	// which stops before its successor starts.
	FixedPorts bool `json:"fixedPorts,omitempty"`
}

// WorkloadEnvVar is a variable. Its value may be cpln://secret/NAME[.KEY].
type WorkloadEnvVar struct {
	Name  string `json:"name"`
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
	Number   int32  `json:"number"`
	Protocol string `json:"protocol,omitempty"`
}

// GPU asks for accelerators of one sort.
type GPU struct {
	Nvidia *NvidiaGPU `json:"nvidia,omitempty"`
	Custom *CustomGPU `json:"custom,omitempty"`
}

// NvidiaGPU asks for nvidia.com/gpu.
type NvidiaGPU struct {
	Model    string `json:"model,omitempty"`
	Quantity *int32 `json:"quantity,omitempty"`
}

// CustomGPU asks for any extended resource.
type CustomGPU struct {
	Resource     string `json:"resource"`
	RuntimeClass string `json:"runtimeClass,omitempty"`
	Quantity     *int32 `json:"quantity,omitempty"`
}

// WorkloadProbe is a repeated check. It has exactly one of its four actions.
type WorkloadProbe struct {
	Exec      *WorkloadExec `json:"exec,omitempty"`
	TCPSocket *PortCheck    `json:"tcpSocket,omitempty"`
	GRPC      *PortCheck    `json:"grpc,omitempty"`
	HTTPGet   *HTTPCheck    `json:"httpGet,omitempty"`

	InitialDelaySeconds *int32 `json:"initialDelaySeconds,omitempty"`
	PeriodSeconds       int32  `json:"periodSeconds,omitempty"`
	TimeoutSeconds      int32  `json:"timeoutSeconds,omitempty"`
	SuccessThreshold    int32  `json:"successThreshold,omitempty"`
	FailureThreshold    int32  `json:"failureThreshold,omitempty"`
}

// WorkloadExec runs a command in a container's environment.
type WorkloadExec struct {
	Command []string `json:"command"`
}

// PortCheck names a port; 0 means the container's first.
type PortCheck struct {
	Port int32 `json:"port,omitempty"`
}

// HTTPCheck passes on a status from 200 to 399.
type HTTPCheck struct {
	Path        string           `json:"path,omitempty"`
	Port        int32            `json:"port,omitempty"`
	Scheme      string           `json:"scheme,omitempty"`
	HTTPHeaders []WorkloadEnvVar `json:"httpHeaders,omitempty"`
}

// Lifecycle holds a container's hooks.
type Lifecycle struct {
	PostStart *LifecycleHook `json:"postStart,omitempty"`
	PreStop   *LifecycleHook `json:"preStop,omitempty"`
}

// LifecycleHook is a command to run.
type LifecycleHook struct {
	Exec WorkloadExec `json:"exec"`
}

// MetricsEndpoint is where a container serves Prometheus metrics.
type MetricsEndpoint struct {
	Port int32  `json:"port"`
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
	URI            string `json:"uri"`
	Path           string `json:"path"`
	RecoveryPolicy string `json:"recoveryPolicy,omitempty"`
}
