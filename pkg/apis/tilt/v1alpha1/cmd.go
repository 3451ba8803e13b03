package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
)

// Cmd is a process on this machine. It runs when created, and again when its spec changes.
type Cmd struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   CmdSpec   `json:"spec"`
	Status CmdStatus `json:"status"`
}

// DeepCopyObject implements runtime.Object.
func (o *Cmd) DeepCopyObject() runtime.Object { return apis.Clone(o) }

// CmdSpec says what to run and when.
type CmdSpec struct {
	// Args is the program and its arguments. No shell reads them.
	Args []string `json:"args,omitempty"`
	// Dir is the working directory.
	Dir string `json:"dir,omitempty"`
	// Env holds KEY=VALUE pairs, added to the daemon's environment.
	Env []string `json:"env,omitempty"`
	// ReadinessProbe decides when the process is ready. Without it, running is ready.
	ReadinessProbe *Probe         `json:"readinessProbe,omitempty"`
	RestartOn      *RestartOnSpec `json:"restartOn,omitempty"`
	StartOn        *StartOnSpec   `json:"startOn,omitempty"`
	DisableSource  *DisableSource `json:"disableSource,omitempty"`
	// Restart is on-failure or always. By default a process that ends stays ended.
	Restart RestartPolicy `json:"restart,omitempty"`
	// StopSignal is the signal that asks the process to end, such as SIGINT. The default is SIGTERM.
	StopSignal string `json:"stopSignal,omitempty"`
	// StopGracePeriod is how long the process has to end before it is killed.
	StopGracePeriod metav1.Duration `json:"stopGracePeriod,omitzero"`
}

// RestartPolicy says when a process that ended by itself is started again.
type RestartPolicy string

// The values of RestartPolicy.
const (
	RestartNever     RestartPolicy = ""
	RestartOnFailure RestartPolicy = "on-failure"
	RestartAlways    RestartPolicy = "always"
)

// CmdStatus holds at most one of waiting, running and terminated.
type CmdStatus struct {
	Waiting    *StateWaiting       `json:"waiting,omitempty"`
	Running    *CmdStateRunning    `json:"running,omitempty"`
	Terminated *CmdStateTerminated `json:"terminated,omitempty"`
	// Ready is true while the process runs and passes its probe.
	Ready         bool           `json:"ready,omitempty"`
	DisableStatus *DisableStatus `json:"disableStatus,omitempty"`
	// Restarts counts the starts that the restart policy caused.
	Restarts int32 `json:"restarts,omitempty"`
	// ProbeMessage says why the probe last failed.
	ProbeMessage string `json:"probeMessage,omitempty"`
}

// CmdStateRunning is the state of a live process.
type CmdStateRunning struct {
	PID       int32            `json:"pid"`
	StartedAt metav1.MicroTime `json:"startedAt,omitempty"`
}

// CmdStateTerminated is the state of a process that ended or could not start.
type CmdStateTerminated struct {
	PID        int32            `json:"pid"`
	ExitCode   int32            `json:"exitCode"`
	Reason     string           `json:"reason,omitempty"`
	StartedAt  metav1.MicroTime `json:"startedAt,omitempty"`
	FinishedAt metav1.MicroTime `json:"finishedAt,omitempty"`
}

// Probe is a repeated check, with exactly one of exec, httpGet and tcpSocket.
type Probe struct {
	Exec      *ExecAction      `json:"exec,omitempty"`
	HTTPGet   *HTTPGetAction   `json:"httpGet,omitempty"`
	TCPSocket *TCPSocketAction `json:"tcpSocket,omitempty"`
	// InitialDelaySeconds is the wait before the first check.
	InitialDelaySeconds int32 `json:"initialDelaySeconds,omitempty"`
	// TimeoutSeconds limits one check.
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
	// PeriodSeconds is the time between checks.
	PeriodSeconds int32 `json:"periodSeconds,omitempty"`
	// SuccessThreshold is how many passes in a row make the process ready.
	SuccessThreshold int32 `json:"successThreshold,omitempty"`
	// FailureThreshold is how many failures in a row make it unready again.
	FailureThreshold int32 `json:"failureThreshold,omitempty"`
}

// ExecAction passes when a command exits with 0.
type ExecAction struct {
	Command []string `json:"command,omitempty"`
}

// HTTPGetAction passes when a GET is answered with a status from 200 to 399.
type HTTPGetAction struct {
	// Host defaults to localhost.
	Host string `json:"host,omitempty"`
	Port int32  `json:"port"`
	Path string `json:"path,omitempty"`
	// Scheme is HTTP (the default) or HTTPS.
	Scheme      URIScheme    `json:"scheme,omitempty"`
	HTTPHeaders []HTTPHeader `json:"httpHeaders,omitempty"`
}

// URIScheme is the protocol of an HTTP probe.
type URIScheme string

// The values of URIScheme.
const (
	URISchemeHTTP  URIScheme = "HTTP"
	URISchemeHTTPS URIScheme = "HTTPS"
)

// HTTPHeader is one header of a probe's request.
type HTTPHeader struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// TCPSocketAction passes when a port accepts a connection.
type TCPSocketAction struct {
	// Host defaults to localhost.
	Host string `json:"host,omitempty"`
	Port int32  `json:"port"`
}
