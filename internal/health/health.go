// Package health judges what a resource has running, from the statuses of its objects.
package health

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/joust-dev/joust/internal/store"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// Verdict is the state of what a resource runs.
type Verdict struct {
	Status tiltv1.RuntimeStatus
	// Message says why Status is pending or error.
	Message string
	// Running means that a process or container has started, ready or not.
	Running bool
	// SpanID, or Pod and Container, select the log that explains an error.
	SpanID, Pod, Container string

	// Pods names the pods of the last deploy, newest first.
	Pods                              []string
	Replicas, ReadyReplicas, Restarts int32
	PID                               int32
	// Links lead to its ports.
	Links []tiltv1.UIResourceLink
}

func (v *Verdict) set(status tiltv1.RuntimeStatus, format string, args ...any) {
	v.Status, v.Message = status, fmt.Sprintf(format, args...)
}

// Judge returns the verdict on a resource. serveCmd names the Cmd of its local server, if it has one.
// Before the first deploy the status is pending or not_applicable.
func Judge(r store.Reader, spec *joustv1.ResourceSpec, serveCmd string) Verdict {
	var v Verdict
	switch {
	case spec.Serve != nil:
		v = judgeServer(store.Get[tiltv1.Cmd](r, serveCmd))
	case spec.Deploy == nil:
		v.Status = tiltv1.RuntimeStatusNotApplicable
	case spec.Deploy.Kind == "KubernetesApply":
		v = judgeKubernetes(r, spec.Deploy.Name, spec.PodReadiness)
	case spec.Deploy.Kind == "DockerComposeService":
		v = judgeCompose(store.Get[tiltv1.DockerComposeService](r, spec.Deploy.Name))
	case spec.Deploy.Kind == "Workload":
		v = judgeWorkload(store.Get[joustv1.Workload](r, spec.Deploy.Name))
	case spec.Deploy.Kind == "Playground", spec.Deploy.Kind == "Service":
		v = judgeModel(r, spec.Deploy)
	case spec.Deploy.Kind == "LocalCluster":
		v = judgeCluster(r, spec.Deploy.Name)
	default:
		v.Status = tiltv1.RuntimeStatusNotApplicable
	}
	for _, name := range spec.LiveUpdates {
		if liveUpdate := store.Get[tiltv1.LiveUpdate](r, name); liveUpdate != nil && v.Status == tiltv1.RuntimeStatusOK {
			judgeSyncs(&v, liveUpdate)
		}
	}
	return v
}

// judgeSyncs holds a resource back while a container lacks saves that it should have.
func judgeSyncs(v *Verdict, liveUpdate *tiltv1.LiveUpdate) {
	for _, c := range liveUpdate.Status.Containers {
		where := cmp.Or(c.PodName, c.ContainerName)
		switch {
		case c.Waiting != nil && v.Status == tiltv1.RuntimeStatusOK && (c.PodName == "" || v.hasPod(c.PodName)):
			v.set(tiltv1.RuntimeStatusPending, "live update of %s: %s", where, cmp.Or(c.Waiting.Message, c.Waiting.Reason))
		case c.LastExecError != "":
			v.set(tiltv1.RuntimeStatusError, "live update of %s: %s", where, c.LastExecError)
		}
	}
}

// portLink returns the link to a local port.
func portLink(host string, port int32, path, name string) tiltv1.UIResourceLink {
	if ip := net.ParseIP(host); host == "" || ip.IsUnspecified() {
		host = "localhost"
	}
	address := net.JoinHostPort(host, strconv.Itoa(int(port)))
	return tiltv1.UIResourceLink{URL: "http://" + address + "/" + strings.TrimPrefix(path, "/"), Name: name}
}
