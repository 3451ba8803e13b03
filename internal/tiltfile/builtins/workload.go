package builtins

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.starlark.net/starlark"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/tiltfile/lang"
	"github.com/joust-dev/joust/internal/tiltfile/plan"
	"github.com/joust-dev/joust/internal/workload"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
)

const everywhere = "0.0.0.0/0"

func workloadBuiltins() []*Builtin {
	return []*Builtin{
		lang.Func("workload", "Declares a service that joust runs, scales and gives one address, or changes one of that name.", (*evaluation).workload).Extra(),
		lang.Func("workload_yaml", "Loads workloads, with their GVCs, secrets and volume sets, from Control Plane's YAML.", (*evaluation).workloadYAML).Extra(),
	}
}

type workloadArgs struct {
	Name         resourceName   `arg:"name,required" doc:"The name of the workload and its resource: a DNS label."`
	Cmd          lang.Command   `arg:"cmd" doc:"The program to run as a process, which must listen on $PORT. With image, it is the container's command."`
	Image        string         `arg:"image" doc:"The image to run in Kubernetes. A build of that name supplies it."`
	Type         string         `arg:"type" doc:"'standard' (the default), 'stateful', 'serverless' or 'cron'."`
	Port         *int32         `arg:"port" doc:"The port that other workloads call. A process gets a free one in $PORT."`
	EndpointPort *int32         `arg:"endpoint_port" doc:"The port of the endpoint on this machine. By default one is picked and kept."`
	Env          lang.StringMap `arg:"env" doc:"Variables. An address such as 'api:8080' is rewritten to reach that workload."`
	Dir          lang.Path      `arg:"dir" doc:"The working directory of the process. The default is the Tiltfile's."`
	Replicas     replicaRange   `arg:"replicas" doc:"A count, or (min, max) to follow the requests in flight. A min of 0 stops it when idle."`
	Schedule     string         `arg:"schedule" doc:"When a cron workload runs: five cron fields in UTC, or '@every 30s'."`
	Backend      string         `arg:"backend" doc:"'process' or 'kubernetes'. By default it is Kubernetes only if a container needs its image."`
	Public       *bool          `arg:"public" doc:"Whether the endpoint admits clients that are not workloads. A new workload's does."`
	Spec         *starlark.Dict `arg:"spec" doc:"Any fields of a Workload's spec, merged in last. Containers are merged by name."`
	Deps         lang.Paths     `arg:"deps" doc:"Files and folders whose changes replace the replicas."`
	ResourceDeps []string       `arg:"resource_deps" doc:"Resources that must have been ready once before it starts."`
	Labels       labels         `arg:"labels" doc:"Groups in the UIs."`
	Ignore       lang.Strings   `arg:"ignore" doc:"Patterns, in .dockerignore syntax and relative to the Tiltfile, of changes to deps that do not count."`
	TriggerMode  triggerMode    `arg:"trigger_mode" doc:"Whether a change starts an update or waits for a trigger."`
	AutoInit     *bool          `arg:"auto_init" doc:"Whether it starts with the daemon, as it does by default."`
	Links        links          `arg:"links" doc:"Addresses to show in the UIs, beside the endpoint."`
}

// replicaRange is empty, or the least and the most replicas.
type replicaRange []int32

func (r *replicaRange) Unpack(in *lang.Interp, v starlark.Value) error {
	var counts lang.Many[int32]
	if err := counts.Unpack(in, v); err != nil || len(counts) > 2 || len(counts) == 0 && v != starlark.None {
		return lang.Mismatch(v, "a count or (min, max)")
	}
	if len(counts) > 0 {
		*r = replicaRange{counts[0], counts[len(counts)-1]}
	}
	return nil
}

func (*replicaRange) TypeName() string { return "int | tuple[int, int]" }

func (e *evaluation) workload(a *workloadArgs) error {
	declared := e.plan.Workloads.Find(string(a.Name))
	if declared == nil {
		declared = e.declareWorkload(newWorkload(a))
	}
	spec := &declared.Object.Spec
	e.configureContainer(&spec.Containers[0], a)
	configureWorkload(spec, a)
	if a.Spec != nil {
		patch, err := lang.ToData(a.Spec)
		if err == nil {
			err = workload.Patch(spec, patch)
		}
		if err != nil {
			return err
		}
	}
	// A range is no use to a type that holds its minimum by default.
	if scaling := &spec.DefaultOptions.Autoscaling; len(a.Replicas) > 0 && a.Replicas[0] < a.Replicas[1] && len(scaling.Multi) == 0 {
		scaling.Metric = cmp.Or(scaling.Metric, joustv1.MetricConcurrency)
	}
	e.placeContainers(spec)
	if problem := workload.Check(declared.Object); problem != nil {
		return problem
	}
	if a.Dir != "" && spec.ResolvedBackend() == joustv1.BackendKubernetes {
		e.warnf("ignoring the dir of %q, which runs in Kubernetes; its container has workingDir", a.Name)
	}

	ignores, err := ignoring(e.in.Dir(), a.Ignore)
	declared.Paths, declared.Ignores = append(declared.Paths, a.Deps...), slices.Concat(declared.Ignores, ignores, gitIgnores(a.Deps...))
	declared.Merge(plan.Options{Trigger: a.TriggerMode.mode, AutoInit: a.AutoInit, Deps: a.ResourceDeps, Labels: a.Labels, Links: a.Links})
	return err
}

func newWorkload(a *workloadArgs) *joustv1.Workload {
	w := &joustv1.Workload{ObjectMeta: metav1.ObjectMeta{Name: string(a.Name)}}
	spec := &w.Spec
	if a.Schedule != "" {
		spec.Type = joustv1.WorkloadCron
	}
	spec.Containers = []joustv1.WorkloadContainer{{Name: "main"}}
	spec.DefaultOptions = joustv1.WorkloadOptions{TimeoutSeconds: new(int32(60)), Autoscaling: joustv1.Autoscaling{MinScale: new(int32(1)), MaxScale: new(int32(1))}}
	spec.FirewallConfig.External = joustv1.ExternalFirewall{InboundAllowCIDR: []string{everywhere}, OutboundAllowCIDR: []string{everywhere}}
	spec.FirewallConfig.Internal.InboundAllowType = joustv1.AllowSameGVC
	return w
}

func (e *evaluation) declareWorkload(w *joustv1.Workload) *plan.Workload {
	declared := &plan.Workload{Resource: plan.Resource{Name: w.Name, Place: e.in.Place()}, Object: w}
	e.plan.Workloads.All = append(e.plan.Workloads.All, declared)
	return declared
}

// placeContainers makes each container's folder absolute.
func (e *evaluation) placeContainers(spec *joustv1.WorkloadSpec) {
	for i := range spec.Containers {
		spec.Containers[i].Local.Dir = e.in.Abs(cmp.Or(spec.Containers[i].Local.Dir, "."))
	}
}

func (e *evaluation) configureContainer(c *joustv1.WorkloadContainer, a *workloadArgs) {
	c.Image, c.Local.Dir = cmp.Or(a.Image, c.Image), cmp.Or(string(a.Dir), c.Local.Dir)
	switch argv := a.Cmd.InContainer(); {
	case a.Cmd.Empty():
	case a.Image != "" || a.Backend == string(joustv1.BackendKubernetes):
		c.Command, c.Args, c.Local.Command = argv[0], argv[1:], nil
	default:
		c.Local.Command = a.Cmd.OnHost(lang.Command{})
	}
	if a.Port != nil {
		if c.Ports, c.Port = c.AllPorts(), 0; len(c.Ports) == 0 {
			c.Ports = make([]joustv1.WorkloadPort, 1)
		}
		c.Ports[0].Number = *a.Port
	}
	for _, name := range slices.Sorted(maps.Keys(a.Env)) {
		c.Env = slices.DeleteFunc(c.Env, func(v joustv1.WorkloadEnvVar) bool { return v.Name == name })
		c.Env = append(c.Env, joustv1.WorkloadEnvVar{Name: name, Value: a.Env[name]})
	}
}

func configureWorkload(spec *joustv1.WorkloadSpec, a *workloadArgs) {
	spec.Type, spec.Backend = cmp.Or(joustv1.WorkloadType(a.Type), spec.Type), cmp.Or(joustv1.WorkloadBackend(a.Backend), spec.Backend)
	if a.EndpointPort != nil {
		spec.EndpointPort = *a.EndpointPort
	}
	if len(a.Replicas) > 0 {
		spec.DefaultOptions.Autoscaling.MinScale, spec.DefaultOptions.Autoscaling.MaxScale = &a.Replicas[0], &a.Replicas[1]
	}
	if a.Schedule != "" {
		spec.Job = cmp.Or(spec.Job, &joustv1.WorkloadJob{})
		spec.Job.Schedule = a.Schedule
	}
	if a.Public != nil {
		if spec.FirewallConfig.External.InboundAllowCIDR = nil; *a.Public {
			spec.FirewallConfig.External.InboundAllowCIDR = []string{everywhere}
		}
	}
}

type workloadYAMLArgs struct {
	Sources  lang.Many[lang.Source] `arg:"paths_or_blob,required" doc:"Files, which are watched, or blobs."`
	GVC      string                 `arg:"gvc" default:"'default'" doc:"The GVC of workloads that name none and follow no gvc document."`
	Location string                 `arg:"location" doc:"The location whose localOptions apply."`
}

func (e *evaluation) workloadYAML(a *workloadYAMLArgs) error {
	all := &e.plan.Workloads
	loader := workload.Loader{GVC: a.GVC, Location: a.Location, GVCEnv: all.GVCEnv, VolumeSets: all.VolumeSets}
	for _, source := range a.Sources {
		text, name, err := e.readSource(source)
		if err == nil {
			err = loader.Load(name, text)
		}
		if err != nil {
			return err
		}
	}
	all.GVCEnv, all.VolumeSets = loader.GVCEnv, loader.VolumeSets
	for _, warning := range loader.Warnings {
		e.Log.Warnf("%s", warning)
	}
	for _, secret := range loader.Secrets {
		if slices.ContainsFunc(all.Secrets, func(s *joustv1.Secret) bool { return s.Name == secret.Name }) {
			return fmt.Errorf("there are two secrets named %q", secret.Name)
		}
		all.Secrets = append(all.Secrets, secret)
		for key, value := range secret.Spec.Data {
			e.secrets = append(e.secrets, logs.Secret{Name: secret.Name, Key: key, Value: string(value)})
		}
	}
	for _, w := range loader.Workloads {
		if earlier := all.Find(w.Name); earlier != nil {
			return fmt.Errorf("%s: a workload named %q already exists, from %s. Names are unique across GVCs; to change a loaded workload, call workload() after workload_yaml()",
				w.Annotations[joustv1.AnnotationLoadedFrom], w.Name, cmp.Or(earlier.Object.Annotations[joustv1.AnnotationLoadedFrom], earlier.Place.String()))
		}
		e.placeContainers(&w.Spec)
		e.declareWorkload(w)
	}
	return nil
}
