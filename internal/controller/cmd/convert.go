package cmd

import (
	"cmp"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/joust-dev/joust/internal/controller"
	"github.com/joust-dev/joust/internal/driver/process"
	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/probe"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

func spanOf(env *controller.Env, obj *tiltv1.Cmd) *logs.Span {
	info := env.SpanFor(obj).Info()
	info.Pod, info.Container = obj.Annotations[tiltv1.AnnotationPod], obj.Annotations[tiltv1.AnnotationContainer]
	info.Prefix = obj.Annotations[tiltv1.AnnotationLogPrefix]
	return env.Logs.Span(info)
}

// inputEnv returns a clicked button's inputs as variables. One that the click left out has its default.
func inputEnv(button *tiltv1.UIButton) (env []string) {
	if button == nil {
		return nil
	}
	given := map[string]tiltv1.UIInputStatus{}
	for _, input := range button.Status.Inputs {
		given[input.Name] = input
	}
	for _, input := range button.Spec.Inputs {
		env = append(env, input.Name+"="+inputValue(input, given[input.Name]))
	}
	return env
}

func inputValue(spec tiltv1.UIInputSpec, given tiltv1.UIInputStatus) string {
	switch {
	case spec.Text != nil:
		return ptr.Deref(given.Text, tiltv1.UITextInputStatus{Value: spec.Text.DefaultValue}).Value
	case spec.Hidden != nil:
		return ptr.Deref(given.Hidden, tiltv1.UIHiddenInputStatus{Value: spec.Hidden.Value}).Value
	case spec.Bool != nil:
		if ptr.Deref(given.Bool, tiltv1.UIBoolInputStatus{Value: spec.Bool.DefaultValue}).Value {
			return ptr.Deref(spec.Bool.TrueString, "true")
		}
		return ptr.Deref(spec.Bool.FalseString, "false")
	case spec.Choice != nil && len(spec.Choice.Choices) > 0:
		for _, choice := range spec.Choice.Choices {
			if given.Choice != nil && given.Choice.Value == choice {
				return choice
			}
		}
		return spec.Choice.Choices[0]
	default:
		return ""
	}
}

// probeSpec relies on validation for there being exactly one action.
func probeSpec(runner *process.Runner, p *tiltv1.Probe, env []string) probe.Spec {
	seconds := func(n int32) time.Duration { return time.Duration(n) * time.Second }
	address := func(host string, port int32) string {
		return net.JoinHostPort(cmp.Or(host, "localhost"), strconv.Itoa(int(port)))
	}
	spec := probe.Spec{
		InitialDelay: seconds(p.InitialDelaySeconds), Timeout: seconds(p.TimeoutSeconds), Period: seconds(p.PeriodSeconds),
		SuccessThreshold: int(p.SuccessThreshold), FailureThreshold: int(p.FailureThreshold), Eager: true,
	}
	switch {
	case p.HTTPGet != nil:
		get, header := p.HTTPGet, http.Header{}
		for _, h := range get.HTTPHeaders {
			header.Add(h.Name, h.Value)
		}
		scheme := strings.ToLower(string(cmp.Or(get.Scheme, tiltv1.URISchemeHTTP)))
		spec.Check = probe.HTTP(scheme+"://"+address(get.Host, get.Port)+"/"+strings.TrimPrefix(get.Path, "/"), header)
	case p.TCPSocket != nil:
		spec.Check = probe.TCP(address(p.TCPSocket.Host, p.TCPSocket.Port))
	default:
		spec.Check = probe.Exec(runner, process.Command{Args: ptr.Deref(p.Exec, tiltv1.ExecAction{}).Command, Env: env})
	}
	return spec
}
