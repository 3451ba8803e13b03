package builtins

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"

	"github.com/joust-dev/joust/internal/tiltfile/lang"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func probeBuiltins() []*Builtin {
	return []*Builtin{
		lang.Returning("Probe", "probe", "Makes a readiness probe with exactly one action. Its arguments read back as attributes.", (*evaluation).probe),
		lang.Returning("ExecAction", "exec_action", "A check that passes when a command exits with 0.", (*evaluation).execAction),
		lang.Returning("HTTPGetAction", "http_get_action", "A check that passes when a GET is answered with a status from 200 to 399.", (*evaluation).httpGetAction),
		lang.Returning("TCPSocketAction", "tcp_socket_action", "A check that passes when a port accepts a connection.", (*evaluation).tcpSocketAction),
	}
}

// record gives a value read-only attributes.
type record struct {
	lang.Opaque
	fields *starlarkstruct.Struct
}

func newRecord(name string, fields starlark.StringDict) record {
	r := record{fields: starlarkstruct.FromStringDict(starlark.String(name), fields)}
	r.fields.Freeze()
	return r
}

func (r record) String() string                           { return r.fields.String() }
func (r record) Attr(name string) (starlark.Value, error) { return r.fields.Attr(name) }
func (r record) AttrNames() []string                      { return r.fields.AttrNames() }

type (
	probe struct {
		record
		spec tiltv1.Probe
	}
	execAction struct {
		record
		spec tiltv1.ExecAction
	}
	httpGetAction struct {
		record
		spec tiltv1.HTTPGetAction
	}
	tcpSocketAction struct {
		record
		spec tiltv1.TCPSocketAction
	}
)

func (*probe) Type() string           { return "Probe" }
func (*execAction) Type() string      { return "ExecAction" }
func (*httpGetAction) Type() string   { return "HTTPGetAction" }
func (*tcpSocketAction) Type() string { return "TCPSocketAction" }

type probeArgs struct {
	InitialDelay     int32            `arg:"initial_delay_secs" default:"0" doc:"The wait before the first check."`
	Timeout          int32            `arg:"timeout_secs" default:"1" doc:"The limit on one check."`
	Period           int32            `arg:"period_secs" default:"10" doc:"The time between checks."`
	SuccessThreshold int32            `arg:"success_threshold" default:"1" doc:"How many passes in a row make the server ready."`
	FailureThreshold int32            `arg:"failure_threshold" default:"3" doc:"How many failures in a row make it unready again."`
	Exec             *execAction      `arg:"exec" doc:"From exec_action()."`
	HTTPGet          *httpGetAction   `arg:"http_get" doc:"From http_get_action()."`
	TCPSocket        *tcpSocketAction `arg:"tcp_socket" doc:"From tcp_socket_action()."`
}

func (e *evaluation) probe(a *probeArgs) (starlark.Value, error) {
	spec := tiltv1.Probe{
		InitialDelaySeconds: a.InitialDelay, TimeoutSeconds: a.Timeout, PeriodSeconds: a.Period,
		SuccessThreshold: a.SuccessThreshold, FailureThreshold: a.FailureThreshold,
	}
	if min(a.InitialDelay, a.Timeout, a.Period, a.SuccessThreshold, a.FailureThreshold) < 0 {
		return nil, errors.New("times and thresholds cannot be negative")
	}
	fields := starlark.StringDict{
		"initial_delay_secs": intValue(a.InitialDelay), "timeout_secs": intValue(a.Timeout), "period_secs": intValue(a.Period),
		"success_threshold": intValue(a.SuccessThreshold), "failure_threshold": intValue(a.FailureThreshold),
		"exec": starlark.None, "http_get": starlark.None, "tcp_socket": starlark.None,
	}
	actions := 0
	if a.Exec != nil {
		fields["exec"], spec.Exec, actions = a.Exec, &a.Exec.spec, actions+1
	}
	if a.HTTPGet != nil {
		fields["http_get"], spec.HTTPGet, actions = a.HTTPGet, &a.HTTPGet.spec, actions+1
	}
	if a.TCPSocket != nil {
		fields["tcp_socket"], spec.TCPSocket, actions = a.TCPSocket, &a.TCPSocket.spec, actions+1
	}
	if actions != 1 {
		return nil, errors.New("exactly one of exec, http_get and tcp_socket must be given")
	}
	return &probe{newRecord("Probe", fields), spec}, nil
}

func intValue[T ~int32](n T) starlark.Value { return starlark.MakeInt(int(n)) }

// port is a TCP port, or 0.
type port int32

func (p *port) Unpack(in *lang.Interp, v starlark.Value) error {
	var n int
	if err := lang.Convert(in, v, &n); err != nil {
		return err
	}
	return p.set(n)
}

func (p *port) set(n int) error {
	if n < 0 || n > math.MaxUint16 {
		return fmt.Errorf("port %d is not in the valid range [0-%d]", n, math.MaxUint16)
	}
	*p = port(n)
	return nil
}

func (*port) TypeName() string { return "int" }

type execActionArgs struct {
	Command []string `arg:"command,required" doc:"The program and its arguments. No shell reads them."`
}

func (e *evaluation) execAction(a *execActionArgs) (starlark.Value, error) {
	fields := starlark.StringDict{"command": lang.List(a.Command)}
	return &execAction{newRecord("ExecAction", fields), tiltv1.ExecAction{Command: a.Command}}, nil
}

type tcpSocketActionArgs struct {
	Port port   `arg:"port,required" doc:"The port to connect to."`
	Host string `arg:"host" default:"'localhost'" doc:"The host to connect to."`
}

func (a tcpSocketActionArgs) fields() starlark.StringDict {
	return starlark.StringDict{"port": intValue(a.Port), "host": starlark.String(a.Host)}
}

func (e *evaluation) tcpSocketAction(a *tcpSocketActionArgs) (starlark.Value, error) {
	return &tcpSocketAction{newRecord("TCPSocketAction", a.fields()), tiltv1.TCPSocketAction{Host: a.Host, Port: int32(a.Port)}}, nil
}

type httpGetActionArgs struct {
	tcpSocketActionArgs
	Scheme string `arg:"scheme" default:"'http'" doc:"'http' or 'https'. Certificates are not checked."`
	Path   string `arg:"path" doc:"The path to ask for."`
}

func (e *evaluation) httpGetAction(a *httpGetActionArgs) (starlark.Value, error) {
	if err := oneOf("scheme", strings.ToLower(a.Scheme), "http", "https"); err != nil {
		return nil, err
	}
	fields := a.fields()
	fields["scheme"], fields["path"] = starlark.String(a.Scheme), starlark.String(a.Path)
	spec := tiltv1.HTTPGetAction{Host: a.Host, Port: int32(a.Port), Path: a.Path, Scheme: tiltv1.URIScheme(strings.ToUpper(a.Scheme))}
	return &httpGetAction{newRecord("HTTPGetAction", fields), spec}, nil
}
