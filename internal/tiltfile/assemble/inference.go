package assemble

import (
	"cmp"
	"slices"
	"strings"

	"github.com/joust-dev/joust/internal/gateway"
	"github.com/joust-dev/joust/internal/inference"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/internal/workload"
	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

// gatewayVariable gives the gateway's URL to the commands and workloads of a project that serves models.
const gatewayVariable = "JOUST_INFERENCE_URL"

func (a *assembler) models() error {
	models, runtimes := map[string]*llmazv1.OpenModel{}, []*llmazv1.BackendRuntime(nil)
	var servers []*plan.InferenceObject
	for _, declared := range a.plan.Inference.Objects {
		switch obj := declared.Object.(type) {
		case *llmazv1.OpenModel:
			models[obj.Name] = obj
			a.add(a.Tiltfile, obj)
			if path := inference.HostPath(obj); path != "" {
				a.add(a.Tiltfile, &tiltv1.FileWatch{ObjectMeta: named(llmazv1.ModelWatchName(obj.Name)), Spec: tiltv1.FileWatchSpec{WatchedPaths: []string{path}}})
			}
		case *llmazv1.BackendRuntime:
			runtimes = append(runtimes, obj)
			a.add(a.Tiltfile, obj)
		default:
			servers = append(servers, declared)
		}
	}
	for _, declared := range servers {
		if err := a.serveModel(declared, models, runtimes); err != nil {
			return err
		}
	}
	if len(servers) > 0 {
		a.plan.Settings.GatewayPort = cmp.Or(a.plan.Settings.GatewayPort, llmazv1.DefaultGatewayPort)
	}
	return nil
}

func (a *assembler) serveModel(declared *plan.InferenceObject, models map[string]*llmazv1.OpenModel, runtimes []*llmazv1.BackendRuntime) error {
	server := declared.Object.(llmazv1.Server)
	// Its chain follows every change by itself, so it has no manual mode.
	declared.Name, declared.Trigger = llmazv1.WorkloadName(server), plan.TriggerAuto
	r, err := a.newResource(declared.Resource, joustv1.ResourceModel)
	if err != nil {
		return err
	}
	for _, claimed := range server.Claims().Models {
		if model := models[claimed.Name]; model != nil && inference.HostPath(model) != "" {
			r.Spec.FileWatches = distinct(append(r.Spec.FileWatches, llmazv1.ModelWatchName(model.Name)))
		}
	}
	a.deploy(r, server)
	r.Spec.Deploy.Name = apis.Key(server)

	var command []string
	var image string
	switch server := server.(type) {
	case *llmazv1.Service:
		command, image = inference.LocalCommand(server), server.Spec.WorkloadTemplate.Runner().Image
	case *llmazv1.Playground:
		name := &server.Spec.BackendRuntimeConfig.BackendName
		if main := models[server.Claims().Named(llmazv1.RoleMain)]; declared.InferRuntime && main != nil && inference.OllamaName(main) != "" {
			*name = inference.Ollama
		} else if declared.InferRuntime {
			*name = inference.LlamaCpp
		}
		// One that is not known here may yet be applied through the API.
		if runtime, err := inference.FindRuntime(*name, runtimes); err == nil {
			command, image = runtime.LocalCommand(), inference.Image(server, runtime)
		}
	}
	switch all := &a.plan.Inference; llmazv1.BackendOf(server) {
	case joustv1.BackendKubernetes:
	case joustv1.BackendProcess:
		return nil
	default:
		// A cluster that nobody asked for is used only if it is known to be for development.
		if image == "" || all.IsInstalled(command) || a.plan.Clusters.Default == "" && (!all.HasCluster() || a.GuardContext("") != nil) {
			return nil
		}
	}
	cluster, err := a.useTarget(r, "")
	if err != nil {
		return err
	}
	if r.Spec.Cluster != "" {
		annotate(server, llmazv1.AnnotationCluster, cluster)
	}
	images := a.builds.findAll([]string{image})
	if len(images) > 0 {
		annotate(server, llmazv1.AnnotationImageMap, imageMapIn(cluster, images[0]))
	}
	_, err = a.useImages(r, images, cluster, func(imageMap string) tiltv1.LiveUpdateSelector {
		return podsOf(r.Name, tiltv1.LiveUpdateKubernetesSelector{ImageMapName: imageMap})
	})
	return err
}

// offerGateway tells commands and workloads where the gateway is. A workload gets its internal name, which works from a pod too.
func (a *assembler) offerGateway() error {
	if a.plan.Settings.GatewayPort == 0 {
		return nil
	}
	local, internal := gateway.URL(a.plan.Settings.GatewayPort), "http://"+workload.GatewayAddress+"/v1"
	offer := func(cmd *tiltv1.CmdSpec) {
		if cmd != nil {
			cmd.Env = slices.Concat([]string{gatewayVariable + "=" + local}, cmd.Env)
		}
	}
	for _, obj := range a.Objects {
		switch obj := obj.(type) {
		case *tiltv1.Cmd:
			offer(&obj.Spec)
		case *joustv1.Resource:
			offer(obj.Spec.Serve)
		case *joustv1.Workload:
			for i := range obj.Spec.Containers {
				c := &obj.Spec.Containers[i]
				c.Env = slices.Concat([]joustv1.WorkloadEnvVar{{Name: gatewayVariable, Value: local}}, c.Env)
				for j := range c.Env {
					c.Env[j].Value = strings.ReplaceAll(c.Env[j].Value, local, internal)
				}
			}
		}
	}
	return nil
}
