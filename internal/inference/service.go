package inference

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

const (
	timeoutSeconds = 600
	// revisionVariable makes replicas differ when only a file has changed, or a restart was asked for.
	revisionVariable = "JOUST_MODEL_REVISION"
)

// Site is where and how a Service runs.
type Site struct {
	// Program is the path of the runner's program, for a process. It is empty for Kubernetes.
	Program string
	// Help returns what Program prints for --help.
	Help func() string
	// Self is the path of joust, and Dir is the folder that a process runs in.
	Self, Dir string
	// Image, if set, is the build of ImageMap.
	Image, ImageMap string
	// Restarts counts the user's triggers.
	Restarts int
}

// LocalCommand is how a valid Service starts as a process. It is empty if only the image knows.
func LocalCommand(s *llmazv1.Service) []string {
	runner := s.Spec.WorkloadTemplate.Runner()
	if program := s.Annotations[llmazv1.AnnotationProgram]; len(runner.Command) == 0 && program != "" {
		return append([]string{program}, runner.Args...)
	} else if len(runner.Command) == 0 {
		return nil
	}
	return slices.Concat(runner.Command, runner.Args)
}

// Check returns what keeps a valid Service from running anywhere, and the warnings that hold everywhere.
func Check(s *llmazv1.Service, models Models) ([]joustv1.Warning, error) {
	var warned warnings
	group := &s.Spec.WorkloadTemplate
	warned.add(group.RestartPolicy != "", WarnMultiHost, "spec.workloadTemplate.restartPolicy", "is for groups of several pods")
	warned.add(group.SubGroupPolicy != nil, WarnMultiHost, "spec.workloadTemplate.subGroupPolicy", "is for groups of several pods")
	if *group.Size > 1 {
		return warned, fmt.Errorf("spec.workloadTemplate.size is %d, and a multi-host group cannot run here. Set it to 1", *group.Size)
	}
	_, err := pickFlavor(s, models.Main)
	return warned, err
}

func pickFlavor(s *llmazv1.Service, model *llmazv1.OpenModel) (*llmazv1.Flavor, error) {
	flavors, picked := model.Spec.InferenceConfig.Flavors, 0
	for _, name := range slices.Backward(s.Spec.ModelClaims.InferenceFlavors) {
		if picked = slices.IndexFunc(flavors, func(f llmazv1.Flavor) bool { return f.Name == name }); picked < 0 {
			return nil, fmt.Errorf("model %s has no flavor named %q", model.Name, name)
		}
	}
	if len(flavors) == 0 {
		return nil, nil
	}
	return &flavors[picked], nil
}

// renderer makes one Workload. What it moves out of pod has a Workload field; the rest becomes a patch.
type renderer struct {
	service *llmazv1.Service
	models  Models
	site    Site
	pod     *corev1.PodTemplateSpec
	warned  warnings
}

func (r *renderer) isProcess() bool { return r.site.Program != "" }

// RenderWorkload returns the Workload of a Service that has passed Check, and whose models are at hand.
func RenderWorkload(s *llmazv1.Service, models Models, site Site) (*joustv1.Workload, []joustv1.Warning, error) {
	r := &renderer{service: s, models: models, site: site, pod: apis.Clone(s.Spec.WorkloadTemplate.Pod())}
	labels := map[string]string{llmazv1.LabelModelName: models.Main.Name, llmazv1.LabelModelFamily: models.Main.Spec.FamilyName}
	w := &joustv1.Workload{ObjectMeta: metav1.ObjectMeta{Name: llmazv1.WorkloadName(s), Labels: labels}}
	spec := &w.Spec
	spec.Cluster = s.Annotations[llmazv1.AnnotationCluster]
	if err := r.scale(spec); err != nil {
		return nil, nil, err
	}
	spec.FirewallConfig.External = joustv1.ExternalFirewall{InboundAllowCIDR: []string{"127.0.0.0/8", "::1"}, OutboundAllowCIDR: []string{"0.0.0.0/0"}}
	spec.FirewallConfig.Internal.InboundAllowType = joustv1.AllowSameOrg
	if grace := r.pod.Spec.TerminationGracePeriodSeconds; grace != nil {
		spec.RolloutOptions.TerminationGracePeriodSeconds, r.pod.Spec.TerminationGracePeriodSeconds = new(int32(*grace)), nil
	}

	containers := r.pod.Spec.Containers
	at := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == llmazv1.RunnerName })
	containers[0], containers[at] = containers[at], containers[0]
	if len(containers[0].Ports) == 0 {
		containers[0].Ports = []corev1.ContainerPort{{ContainerPort: runnerPort}}
	}
	r.applyFlavor(&containers[0])
	for i := range containers {
		spec.Containers = append(spec.Containers, takeContainer(&containers[i], i == 0))
	}
	runner := &spec.Containers[0]
	if err := r.addModels(runner); err != nil {
		return nil, nil, err
	}
	r.adaptToProgram(runner)
	if r.isProcess() {
		spec.Backend, spec.Cluster = joustv1.BackendProcess, ""
		r.localize(spec)
	} else {
		spec.Backend, r.pod.Labels = joustv1.BackendKubernetes, overlay(r.pod.Labels, labels)
		runner.Image, runner.ImageMap = cmp.Or(site.Image, runner.Image), site.ImageMap
	}
	spec.PodTemplate = r.patch()
	w.Default()
	return w, r.warned, nil
}

func (r *renderer) scale(spec *joustv1.WorkloadSpec) error {
	s := r.service
	scaling := joustv1.Autoscaling{MinScale: s.Spec.Replicas, MaxScale: s.Spec.Replicas}
	if text := s.Annotations[llmazv1.AnnotationAutoscaling]; text != "" {
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		if scaling = (joustv1.Autoscaling{}); decoder.Decode(&scaling) != nil {
			return fmt.Errorf("annotation %s must be a Workload's autoscaling, as JSON", llmazv1.AnnotationAutoscaling)
		}
		if scaling.MinScale != nil && *scaling.MinScale == 0 {
			spec.Type = joustv1.WorkloadServerless
		}
	}
	spec.DefaultOptions = joustv1.WorkloadOptions{Autoscaling: scaling, TimeoutSeconds: new(int32(timeoutSeconds))}
	bounds := s.Spec.RolloutStrategy.RollingUpdateConfiguration
	spec.RolloutOptions.MaxSurgeReplicas, spec.RolloutOptions.MaxUnavailableReplicas = bounds.MaxSurge, bounds.MaxUnavailable
	return nil
}

func (r *renderer) applyFlavor(runner *corev1.Container) {
	flavor, _ := pickFlavor(r.service, r.models.Main)
	if flavor == nil {
		return
	}
	at := "flavor " + flavor.Name + " of model " + r.models.Main.Name
	r.warned.add(r.isProcess(), WarnFlavorNotApplied, at, "a process uses this machine as it is")
	if !r.isProcess() {
		r.warned.add(len(flavor.Params) > 0, WarnFlavorNotApplied, at, "its params are for a cloud's provisioner")
		has := &runner.Resources
		has.Requests, has.Limits = overlay(has.Requests, flavor.Limits), overlay(has.Limits, flavor.Limits)
		r.pod.Spec.NodeSelector = overlay(r.pod.Spec.NodeSelector, flavor.NodeSelector)
	}
}

func (r *renderer) addModels(runner *joustv1.WorkloadContainer) error {
	var revision []string
	mounted := map[string]string{}
	for _, model := range r.models.All() {
		_, fetched := Source(model)
		target, place := mountPath(model), cmp.Or(HostPath(model), model.Status.Path)
		if target == "" || fetched && SkipsLoader(r.service) {
			continue
		}
		if other, taken := mounted[target]; taken && other != place {
			return fmt.Errorf("the main model and the draft are different files that would both be at %s", target)
		}
		if revision = append(revision, model.Status.Version); fetched || !r.isProcess() {
			mounted[target] = place
		}
	}
	for _, target := range slices.Sorted(maps.Keys(mounted)) {
		runner.Volumes = append(runner.Volumes, joustv1.WorkloadVolume{URI: "host://" + mounted[target], Path: target})
	}
	runner.Env = append(runner.Env, joustv1.WorkloadEnvVar{Name: revisionVariable, Value: strings.Join(append(revision, fmt.Sprint(r.site.Restarts)), "-")})
	return nil
}

func (r *renderer) adaptToProgram(runner *joustv1.WorkloadContainer) {
	command := LocalCommand(r.service)
	if len(command) == 0 {
		return
	}
	switch path.Base(command[0]) {
	case llamaServer:
		runner.Args = r.modernizeLlama(runner)
	case Ollama:
		r.loadIntoOllama(runner)
	}
}

// patch is what is left of the pod, or nil if that is only its containers' names.
func (r *renderer) patch() *runtime.RawExtension {
	var bare corev1.PodTemplateSpec
	for _, c := range r.pod.Spec.Containers {
		bare.Spec.Containers = append(bare.Spec.Containers, corev1.Container{Name: c.Name})
	}
	text, _ := json.Marshal(r.pod)
	if nothing, _ := json.Marshal(bare); string(text) == string(nothing) {
		return nil
	}
	return &runtime.RawExtension{Raw: text}
}
