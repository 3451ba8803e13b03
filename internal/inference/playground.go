package inference

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/joust-dev/joust/pkg/apis"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	llmazv1 "github.com/joust-dev/joust/pkg/apis/llmaz/v1alpha1"
)

// The codes of warnings.
const (
	WarnArgRewritten       = "ArgRewritten"
	WarnFlavorNotApplied   = "FlavorNotApplied"
	WarnKindSkipped        = "KindSkipped"
	WarnMultiHost          = "MultiHost"
	WarnReplicasNotApplied = "ReplicasNotApplied"
	WarnTriggerNotApplied  = "TriggerNotApplied"
)

const (
	graceSeconds       = 130
	defaultConcurrency = 4
	sharedMemory       = "dshm"
)

type warnings []joustv1.Warning

func (w *warnings) add(when bool, code, field, format string, args ...any) {
	if when {
		*w = append(*w, joustv1.Warning{Code: code, Field: field, Message: fmt.Sprintf(format, args...)})
	}
}

// Image is what a Playground's runner runs in Kubernetes.
func Image(p *llmazv1.Playground, runtime *Runtime) string {
	return runtime.Image + ":" + cmp.Or(p.Spec.BackendRuntimeConfig.Version, runtime.Version)
}

// RenderService returns the Service of a valid Playground.
func RenderService(p *llmazv1.Playground, models Models, runtime *Runtime) (*llmazv1.Service, []joustv1.Warning, error) {
	p, runtime = apis.Clone(p), apis.Clone(runtime)
	own := &p.Spec.BackendRuntimeConfig
	config, err := pickConfig(own, models, runtime)
	if err != nil {
		return nil, nil, err
	}
	values := map[string]string{keyName: ServedName(models.Main), keyPath: argumentPath(models.Main, SkipsLoader(p)), keyDraftPath: ""}
	if models.Draft != nil {
		values[keyDraftPath] = argumentPath(models.Draft, SkipsLoader(p))
	}
	args, err := expandArgs(config, values)
	if err != nil {
		return nil, nil, fmt.Errorf("runtime %s: %w", own.BackendName, err)
	}
	runner := corev1.Container{
		Name: llmazv1.RunnerName, Image: Image(p, runtime), Command: runtime.Command, Args: append(args, own.Args...),
		Env: mergeEnv(runtime.Envs, own.Envs), Resources: mergeResources(config.Resources, own.Resources),
		Ports: []corev1.ContainerPort{{ContainerPort: runnerPort}}, Lifecycle: runtime.Lifecycle,
		StartupProbe: runtime.StartupProbe, ReadinessProbe: runtime.ReadinessProbe, LivenessProbe: runtime.LivenessProbe,
	}
	pod := corev1.PodSpec{TerminationGracePeriodSeconds: new(int64(graceSeconds))}
	if size := cmp.Or(own.SharedMemorySize, config.SharedMemorySize); size != nil {
		memory := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory, SizeLimit: size}}
		pod.Volumes = []corev1.Volume{{Name: sharedMemory, VolumeSource: memory}}
		runner.VolumeMounts = []corev1.VolumeMount{{Name: sharedMemory, MountPath: "/dev/shm"}}
	}
	pod.Containers = []corev1.Container{runner}

	s := &llmazv1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name, Namespace: p.Namespace, Labels: p.Labels, Annotations: p.Annotations},
		Spec:       llmazv1.ServiceSpec{ModelClaims: p.Claims(), Replicas: p.Spec.Replicas},
	}
	s.Spec.WorkloadTemplate.WorkerTemplate.Spec = pod
	delete(s.Annotations, corev1.LastAppliedConfigAnnotation)
	if runtime.Program != "" {
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, llmazv1.AnnotationProgram, runtime.Program)
	}
	var warned warnings
	if elastic := p.Spec.ElasticConfig; elastic != nil {
		warned.add(*p.Spec.Replicas != 1, WarnReplicasNotApplied, "spec.replicas", "elasticConfig decides the number")
		text, _ := json.Marshal(autoscaling(elastic, cmp.Or(elastic.ScaleTrigger, config.ScaleTrigger, &llmazv1.ScaleTrigger{}).HPA, &warned))
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, llmazv1.AnnotationAutoscaling, string(text))
	}
	s.Default()
	return s, warned, nil
}

func pickConfig(own *llmazv1.BackendRuntimeConfig, models Models, runtime *Runtime) (*llmazv1.RecommendedConfig, error) {
	name := llmazv1.ConfigDefault
	if models.Draft != nil {
		name = llmazv1.ConfigSpeculative
	}
	name = cmp.Or(own.ConfigName, name)
	if name == llmazv1.ConfigDefault && len(runtime.RecommendedConfigs) == 0 {
		return &llmazv1.RecommendedConfig{}, nil
	}
	var names []string
	for i, config := range runtime.RecommendedConfigs {
		if config.Name == name {
			return &runtime.RecommendedConfigs[i], nil
		}
		names = append(names, config.Name)
	}
	return nil, fmt.Errorf("runtime %s has no config named %q; it has: %s", own.BackendName, name, cmp.Or(strings.Join(names, ", "), "none"))
}

func mergeEnv(base, over []corev1.EnvVar) []corev1.EnvVar {
	for _, v := range over {
		if i := slices.IndexFunc(base, func(old corev1.EnvVar) bool { return old.Name == v.Name }); i >= 0 {
			base[i] = v
		} else {
			base = append(base, v)
		}
	}
	return base
}

func overlay[M ~map[K]V, K comparable, V any](base, over M) M {
	if len(base)+len(over) == 0 {
		return nil
	}
	merged := M{}
	maps.Copy(merged, base)
	maps.Copy(merged, over)
	return merged
}

func mergeResources(base, over llmazv1.Resources) corev1.ResourceRequirements {
	r := corev1.ResourceRequirements{Requests: overlay(base.Requests, over.Requests), Limits: overlay(base.Limits, over.Limits)}
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if limit, ok := r.Limits[name]; ok && limit.Cmp(r.Requests[name]) < 0 {
			r.Limits[name] = r.Requests[name]
		}
	}
	return r
}

func autoscaling(elastic *llmazv1.ElasticConfig, hpa llmazv1.HPATrigger, warned *warnings) joustv1.Autoscaling {
	const at = "scaleTrigger.hpa."
	a := joustv1.Autoscaling{MinScale: elastic.MinReplicas, MaxScale: &elastic.MaxReplicas}
	for i, metric := range hpa.Metrics {
		r := metric.Resource
		usable := metric.Type == autoscalingv2.ResourceMetricSourceType && r != nil && r.Target.AverageUtilization != nil &&
			(r.Name == corev1.ResourceCPU || r.Name == corev1.ResourceMemory)
		warned.add(!usable, WarnTriggerNotApplied, fmt.Sprintf("%smetrics[%d]", at, i), "only the averageUtilization of cpu and memory is followed")
		if usable {
			a.Multi = append(a.Multi, joustv1.ScaleTarget{Metric: joustv1.ScaleMetric(r.Name), Target: *r.Target.AverageUtilization})
		}
	}
	switch len(a.Multi) {
	case 0:
		a.Metric, a.Target = joustv1.MetricConcurrency, new(int32(defaultConcurrency))
	case 1:
		a.Metric, a.Target, a.Multi = a.Multi[0].Metric, &a.Multi[0].Target, nil
	}
	warned.add(hpa.Behavior.ScaleUp != nil, WarnTriggerNotApplied, at+"behavior.scaleUp", "rises apply at once")
	if down := hpa.Behavior.ScaleDown; down != nil {
		a.ScaleToZeroDelay = down.StabilizationWindowSeconds
		warned.add(len(down.Policies) > 0 || down.SelectPolicy != nil || down.Tolerance != nil, WarnTriggerNotApplied, at+"behavior.scaleDown", "only stabilizationWindowSeconds applies")
	}
	return a
}
