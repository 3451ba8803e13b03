package builtins

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/joust-dev/joust/internal/imageref"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

type k8sResourceArgs struct {
	Workload     string                    `arg:"workload" doc:"The resource's present name. Without it, new_name and objects make a new one."`
	NewName      string                    `arg:"new_name" doc:"Its name from here on."`
	Forwards     lang.Many[forwardArg]     `arg:"port_forwards" type:"int | str | port_forward | list" doc:"Each is a port, 'LOCAL:CONTAINER', 'HOST:LOCAL:CONTAINER' or a port_forward()."`
	PodSelectors lang.Many[lang.StringMap] `arg:"extra_pod_selectors" doc:"Labels of more pods that belong to it."`
	TriggerMode  triggerMode               `arg:"trigger_mode" doc:"Whether a change starts an update or waits for a trigger."`
	ResourceDeps []string                  `arg:"resource_deps" doc:"Resources that must have been ready once before the first update."`
	Objects      []string                  `arg:"objects" doc:"Objects to take from uncategorized, as NAME[:KIND[:NAMESPACE]][@CLUSTER]."`
	AutoInit     *bool                     `arg:"auto_init" doc:"Whether it is deployed at start, as it is by default."`
	PodReadiness podReadiness              `arg:"pod_readiness" doc:"'wait' for ready pods, 'succeeded' for finished ones, or 'ignore' them."`
	Links        links                     `arg:"links" doc:"Addresses to show in the UIs."`
	Labels       labels                    `arg:"labels" doc:"Groups in the UIs."`
	Discovery    string                    `arg:"discovery_strategy" doc:"'selectors-only' finds pods by extra_pod_selectors alone; 'default' follows owners too."`
	RerunOnDeps  *bool                     `arg:"rerun_on_deps,joust" doc:"Updates it again whenever one of its resource_deps has updated."`
}

func (e *evaluation) k8sResource(a *k8sResourceArgs) error {
	if a.Workload == "" && (a.NewName == "" || len(a.Objects) == 0) {
		return errors.New("it needs a workload, or else both new_name and objects")
	}
	if a.NewName != "" {
		if err := checkResourceName(a.NewName); err != nil {
			return err
		}
	}
	call := &plan.ResourceCall{
		Place: e.in.Place(), Workload: a.Workload, NewName: a.NewName, Objects: a.Objects,
		Options: plan.Options{
			Trigger: a.TriggerMode.mode, AutoInit: a.AutoInit, RerunOnDeps: a.RerunOnDeps,
			Deps: a.ResourceDeps, Labels: a.Labels, Links: a.Links,
		},
		PodReadiness: joustv1.PodReadiness(a.PodReadiness), Discovery: tiltv1.KubernetesDiscoveryStrategy(a.Discovery),
	}
	for _, f := range a.Forwards {
		call.Forwards = append(call.Forwards, tiltv1.Forward(f))
	}
	for _, selector := range a.PodSelectors {
		if _, err := k8slabels.ValidatedSelectorFromSet(k8slabels.Set(selector)); err != nil {
			return fmt.Errorf(`argument "extra_pod_selectors": %w`, err)
		}
		if len(selector) > 0 {
			call.PodSelectors = append(call.PodSelectors, selector)
		}
	}
	e.plan.Kubernetes.Calls = append(e.plan.Kubernetes.Calls, call)
	return oneOf("discovery_strategy", a.Discovery,
		string(tiltv1.KubernetesDiscoveryStrategyDefault), string(tiltv1.KubernetesDiscoveryStrategySelectorsOnly))
}

// portForward is what port_forward returns.
type portForward struct {
	lang.Opaque
	spec tiltv1.Forward
}

func (portForward) Type() string { return "port_forward" }

func (f portForward) String() string {
	return fmt.Sprintf("port_forward(local_port=%d, container_port=%d, name=%q)", f.spec.LocalPort, f.spec.ContainerPort, f.spec.Name)
}

type portForwardArgs struct {
	Local     port   `arg:"local_port,required" doc:"The port on this machine; 0 takes a free one."`
	Container port   `arg:"container_port" doc:"The port in the pod. The default is local_port if the pod declares it, else the first that it declares."`
	Name      string `arg:"name" doc:"Labels the link."`
	LinkPath  string `arg:"link_path" doc:"Is added to the link."`
	Host      string `arg:"host" doc:"The address to listen on. The default is that of --host."`
	Service   string `arg:"service,joust" doc:"A Service to reach in place of the resource's pod. container_port is then a port of the Service."`
}

func (e *evaluation) portForward(a *portForwardArgs) (starlark.Value, error) {
	return portForward{spec: tiltv1.Forward{
		LocalPort: int32(a.Local), ContainerPort: int32(a.Container), Host: a.Host,
		Name: a.Name, Path: strings.TrimPrefix(a.LinkPath, "/"), Service: a.Service,
	}}, checkHost(a.Host)
}

func checkHost(host string) error {
	if host != "" && net.ParseIP(host) == nil && len(validation.IsDNS1123Subdomain(strings.ToLower(host))) > 0 {
		return fmt.Errorf("%q is not a valid hostname or IP address", host)
	}
	return nil
}

// forwardArg is a port, "[[HOST:]LOCAL:]CONTAINER" or a port_forward.
type forwardArg tiltv1.Forward

func (f *forwardArg) Unpack(in *lang.Interp, v starlark.Value) error {
	switch v := v.(type) {
	case portForward:
		*f = forwardArg(v.spec)
		return nil
	case starlark.Int:
		return (*port)(&f.LocalPort).Unpack(in, v)
	case starlark.String:
		return f.parse(string(v))
	}
	return lang.Mismatch(v, "an int, a string or a port_forward()")
}

func (*forwardArg) TypeName() string { return "int | str | port_forward" }

func (f *forwardArg) parse(text string) error {
	parts := strings.Split(text, ":")
	if n := len(parts); n > 2 {
		f.Host, parts = strings.Trim(strings.Join(parts[:n-2], ":"), "[]"), parts[n-2:]
	}
	for i, into := range []*int32{&f.LocalPort, &f.ContainerPort}[:len(parts)] {
		n, err := strconv.Atoi(parts[i])
		if err != nil {
			return fmt.Errorf("%q is not LOCAL, LOCAL:CONTAINER or HOST:LOCAL:CONTAINER with numbers for ports", text)
		}
		if err := (*port)(into).set(n); err != nil {
			return err
		}
	}
	return checkHost(f.Host)
}

type customDeployArgs struct {
	Name              resourceName   `arg:"name,required" doc:"The resource's name."`
	ApplyCmd          lang.Command   `arg:"apply_cmd,required" doc:"Deploys, and prints the applied objects, with their UIDs, as YAML. Its standard error is the log."`
	DeleteCmd         lang.Command   `arg:"delete_cmd,required" doc:"Removes what apply_cmd deployed."`
	Deps              lang.Paths     `arg:"deps,required" doc:"Files and folders whose changes start an update."`
	ImageSelector     string         `arg:"image_selector" doc:"live_update goes to the containers that run this image."`
	LiveUpdate        liveSteps      `arg:"live_update" doc:"Steps that update containers in place of a deploy. It needs exactly one of the two selectors."`
	ApplyDir          lang.Path      `arg:"apply_dir" doc:"The working directory of apply_cmd."`
	ApplyEnv          lang.StringMap `arg:"apply_env" doc:"Variables for apply_cmd."`
	ApplyCmdBat       lang.Command   `arg:"apply_cmd_bat" doc:"Replaces apply_cmd on Windows."`
	DeleteDir         lang.Path      `arg:"delete_dir" doc:"The working directory of delete_cmd."`
	DeleteEnv         lang.StringMap `arg:"delete_env" doc:"Variables for delete_cmd."`
	DeleteCmdBat      lang.Command   `arg:"delete_cmd_bat" doc:"Replaces delete_cmd on Windows."`
	ContainerSelector string         `arg:"container_selector" doc:"live_update goes to the containers of this name."`
	ImageDeps         []imageRef     `arg:"image_deps" doc:"Images to build first. apply_cmd gets them as TILT_IMAGE_0 and so on."`
	Cluster           string         `arg:"cluster,joust" doc:"A cluster(), or else a kubeconfig context, to deploy to in place of the default. Resources whose names clash across clusters are named NAME@CLUSTER."`
}

func (e *evaluation) customDeploy(a *customDeployArgs) (err error) {
	d := &plan.CustomDeploy{
		Name: string(a.Name), Place: e.in.Place(), Target: a.Cluster, Paths: a.Deps, ImageDeps: refsOf(a.ImageDeps),
		Apply:         &tiltv1.KubernetesApplyCmd{Args: a.ApplyCmd.OnHost(a.ApplyCmdBat), Dir: e.dirOr(a.ApplyDir), Env: a.ApplyEnv.Environ()},
		Delete:        &tiltv1.KubernetesApplyCmd{Args: a.DeleteCmd.OnHost(a.DeleteCmdBat), Dir: e.dirOr(a.DeleteDir), Env: a.DeleteEnv.Environ()},
		ImageSelector: a.ImageSelector, ContainerSelector: a.ContainerSelector,
	}
	if d.Apply.Args == nil || d.Delete.Args == nil {
		return errors.New("apply_cmd and delete_cmd cannot be empty")
	}
	if d.LiveUpdate, err = e.liveUpdate(a.LiveUpdate); err != nil {
		return err
	}
	if d.LiveUpdate != nil && (a.ImageSelector == "") == (a.ContainerSelector == "") {
		return errors.New("live_update needs exactly one of image_selector and container_selector")
	}
	if d.LiveUpdate != nil && a.ImageSelector != "" {
		if _, err := imageref.Parse(a.ImageSelector); err != nil {
			return fmt.Errorf(`argument "image_selector": %w`, err)
		}
	}
	e.noteTarget(a.Cluster)
	e.plan.Kubernetes.CustomDeploys = append(e.plan.Kubernetes.CustomDeploys, d)
	return nil
}
